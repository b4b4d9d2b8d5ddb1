// Folds the states of a subgroup's threads by shuffles, in no particular order.

import gpureduce::fold::state::{State, combine_states};

fn shuffle_word(distance: u32, word: u32) -> u32 {
    return subgroupShuffleDown(word, distance);
}

// This is the `nth` of the `width` threads in its subgroup.
struct Lane { nth: u32, width: u32 }

// A full subgroup has `lanes` threads. A shuffle may depend on `lanes` but not on `width`, since only `lanes`
// is known to be uniform.
fn fold_step(state: State, lane: Lane, lanes: u32, distance: u32) -> State {
    if distance >= lanes {
        return state;
    }
    let other = state_words::shuffle_down(distance, state);
    if lane.nth + distance >= lane.width {
        return state;
    }
    return combine_states(state, other);
}

// Lane 0 holds the result.
fn fold_subgroup(own: State, lane: Lane, lanes: u32) -> State {
    var state = fold_step(own, lane, lanes, 64u);
    state = fold_step(state, lane, lanes, 32u);
    state = fold_step(state, lane, lanes, 16u);
    state = fold_step(state, lane, lanes, 8u);
    state = fold_step(state, lane, lanes, 4u);
    state = fold_step(state, lane, lanes, 2u);
    return fold_step(state, lane, lanes, 1u);
}
