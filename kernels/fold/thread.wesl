// Folds one thread's *block*: its part of a tile. With MERGING the elements are states that an earlier
// dispatch left.

import gpureduce::fold::cascade;
import gpureduce::fold::state::{State, combine_four, combine_states, empty_state};
import gpureduce::walks::batch::{
    BATCH, Batch, STRIDE, first_quad, is_all_inside, is_any_inside, read_batch, unmasked,
};
@if(MERGING) import walk::fold_quad;
@else import gpureduce::fold::lift::fold_quad;

fn fold_batch(b: Batch) -> State {
    // With OWN_BATCHES the operator has a quicker way of its own, in the package `batches`.
    @if(OWN_BATCHES && !MERGING) {
        var state = State();
        state[0] = batches::fold_channel(b, 0u);
        @if(CHANNELS_2) state[1] = batches::fold_channel(b, 1u);
        @if(CHANNELS_3) state[2] = batches::fold_channel(b, 2u);
        @if(CHANNELS_4) state[3] = batches::fold_channel(b, 3u);
        return state;
    }
    @elif(BATCH_8) return combine_states(
        combine_four(fold_quad(b[0]), fold_quad(b[1]), fold_quad(b[2]), fold_quad(b[3])),
        combine_four(fold_quad(b[4]), fold_quad(b[5]), fold_quad(b[6]), fold_quad(b[7])),
    );
    @elif(BATCH_4) return combine_four(fold_quad(b[0]), fold_quad(b[1]), fold_quad(b[2]), fold_quad(b[3]));
    @elif(BATCH_2) return combine_states(fold_quad(b[0]), fold_quad(b[1]));
    @else return fold_quad(b[0]);
}

// Folds a batch that straddles an edge, a quad at a time: slow, but rare and little to compile.
fn fold_ragged_batch(tile: vec3u, first: u32) -> State {
    var state = empty_state();
    for (var k = 0u; k < BATCH; k++) {
        let quad = walk::read_quad(tile, first + k * STRIDE, false);
        state = combine_states(state, fold_quad(quad));
    }
    return state;
}

// A *mask* says which elements are inside the source, and costs a heavy operator more than its own work does.
// So with UNMASKED_TILES whole tiles get a copy of the code without masks, and with UNMASKED_BATCHES whole
// batches do.
fn fold_iteration(tile: vec3u, thread_index: u32, iteration: u32, iterations: u32) -> State {
    @if(UNMASKED_TILES) if walk::is_whole(tile) {
        return fold_batch(read_batch(tile, thread_index, iteration, iterations, true));
    }
    let batch = read_batch(tile, thread_index, iteration, iterations, false);
    @if(UNMASKED_BATCHES) {
        if is_all_inside(batch) {
            return fold_batch(unmasked(batch));
        }
        if is_any_inside(batch) {
            return fold_ragged_batch(tile, first_quad(thread_index, iteration, iterations));
        }
        return empty_state();
    }
    @else return fold_batch(batch);
}

fn fold_block(tile: vec3u, thread_index: u32, iterations: u32) -> State {
    @if(ONE_ITERATION) return fold_iteration(tile, thread_index, 0u, 1u);
    @elif(MANY_ITERATIONS) {
        var states = cascade::empty_cascade();
        for (var iteration = 0u; iteration < iterations; iteration++) {
            states = cascade::append(states, fold_iteration(tile, thread_index, iteration, iterations));
        }
        return cascade::total(states);
    }
    @else {
        var state = empty_state();
        for (var iteration = 0u; iteration < iterations; iteration++) {
            state = combine_states(state, fold_iteration(tile, thread_index, iteration, iterations));
        }
        return state;
    }
}
