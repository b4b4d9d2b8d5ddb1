// The states that an earlier dispatch left, as a source. They are folded without being lifted.
// A tile's y is its segment: a run of states that has a result of its own.

import gpureduce::fold::state::{State, combine_four, empty_state};

struct PartialsWindow {
    segment_length: u32,
    tile_length: u32,
}

@group(0) @binding(8) var<uniform> source_window: PartialsWindow;
@group(0) @binding(9) var<storage, read> source_partials: array<u32>;

alias Quad = array<State, 4>;

fn high_index() -> u32 {
    return 0u;
}

fn is_whole(tile: vec3u) -> bool {
    return false;
}

fn read_word(slot: u32, word: u32) -> u32 {
    return source_partials[slot * state_words::COUNT + word];
}

fn read_state(tile: vec3u, place: u32) -> State {
    let in_segment = tile.x * source_window.tile_length + place;
    if place >= source_window.tile_length || in_segment >= source_window.segment_length {
        return empty_state();
    }
    return state_words::read_partial(tile.y * source_window.segment_length + in_segment);
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    return Quad(
        read_state(tile, 4u * quad),
        read_state(tile, 4u * quad + 1u),
        read_state(tile, 4u * quad + 2u),
        read_state(tile, 4u * quad + 3u),
    );
}

fn fold_quad(quad: Quad) -> State {
    return combine_four(quad[0], quad[1], quad[2], quad[3]);
}
