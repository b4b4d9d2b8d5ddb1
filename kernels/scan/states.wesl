// With FROM_STATES a scan goes on from the states that an earlier one left. Each element of its input
// is the slot of one.

import gpureduce::fold::state::{State, empty_state};

var<storage, read> scanned_states: array<u32>;

fn read_word(slot: u32, word: u32) -> u32 {
    return scanned_states[slot * state_words::COUNT + word];
}

fn earlier_state(slot: u32, inside: bool) -> State {
    // Read before the test, so that a thread's loads need not wait for each other.
    let state = scanned_words::read(select(0u, slot, inside));
    if !inside {
        return empty_state();
    }
    return state;
}
