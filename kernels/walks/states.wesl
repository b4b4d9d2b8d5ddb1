// Walks the states that earlier dispatches left, a row for each tile. A line is a column.
// States are folded as they are, so this walk has no input, and a quad of its own.

import gpureduce::reduce::share::{lines_job, is_inside, places_of};
import gpureduce::fold::state::{State, combine_four, empty_state};

var<storage, read> earlier_states: array<u32>;

alias Quad = array<State, 4>;

fn enter(share: vec3u) {}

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

fn read_quad(share: vec3u, quad: u32, whole: bool) -> Quad {
    let places = places_of(share, quad);
    let slots = places * lines_job.lines + share.y;
    let inside = is_inside(places);
    return Quad(
        read_state(slots[0], inside[0]),
        read_state(slots[1], inside[1]),
        read_state(slots[2], inside[2]),
        read_state(slots[3], inside[3]),
    );
}

fn fold_quad(quad: Quad) -> State {
    return combine_four(quad[0], quad[1], quad[2], quad[3]);
}
