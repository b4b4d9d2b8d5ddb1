// Reads the states that an earlier dispatch left in a buffer.

import gpureduce::fold::state::{State, empty_state};

var<storage, read> earlier_states: array<u32>;

fn read_word(slot: u32, word: u32) -> u32 {
    return earlier_states[slot * state_words::COUNT + word];
}

fn read_state(slot: u32, inside: bool) -> State {
    // Read before the test, so that a thread's loads need not wait for each other.
    let state = state_words::read_partial(select(0u, slot, inside));
    if !inside {
        return empty_state();
    }
    return state;
}
