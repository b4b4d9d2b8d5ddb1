// Folds the states of a subgroup's threads by shuffles, in no particular order.

import gpureduce::fold::state::{State, combine_states};

fn shuffle_word(distance: u32, word: u32) -> u32 {
    return subgroupShuffleDown(word, distance);
}

fn fold_step(state: State, lane: u32, width: u32, distance: u32) -> State {
    if distance >= width {
        return state;
    }
    let other = state_words::shuffle_down(distance, state);
    if lane + distance >= width {
        return state;
    }
    return combine_states(state, other);
}

// Lane 0 holds the result.
fn fold_subgroup(own: State, lane: u32, width: u32) -> State {
    var state = fold_step(own, lane, width, 64u);
    state = fold_step(state, lane, width, 32u);
    state = fold_step(state, lane, width, 16u);
    state = fold_step(state, lane, width, 8u);
    state = fold_step(state, lane, width, 4u);
    state = fold_step(state, lane, width, 2u);
    return fold_step(state, lane, width, 1u);
}
