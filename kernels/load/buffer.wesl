// A run of elements in one binding as a source. Tiles are consecutive along x.
//
// With INTERLEAVED an element has several numbers. Up to four are its channels. More than that are
// reduced one at a time, and a tile's y says which.

import gpureduce::load::packed::{read_four, read_numbers};
import gpureduce::load::quad::Quad;

// Places count elements from the start of the first tile.
struct BufferWindow {
    // The position of place 0. Without INTERLEAVED it is a multiple of four, for wide loads.
    origin: u32,
    first_place: u32,
    end_place: u32,
    tile_quads: u32,
    // The tiles from the first up to the second are whole.
    whole_tiles: vec2u,
    // The index of the element at `first_place`: the low word, then the high one.
    first_index: vec2u,
}

@group(0) @binding(8) var<uniform> source_window: BufferWindow;

fn high_index() -> u32 {
    return source_window.first_index.y;
}

fn is_whole(tile: vec3u) -> bool {
    return tile.x >= source_window.whole_tiles.x && tile.x < source_window.whole_tiles.y;
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let window = source_window;
    let flat_quad = tile.x * window.tile_quads + quad;
    let places = flat_quad * 4u + vec4u(0u, 1u, 2u, 3u);
    let offsets = places - window.first_place;
    let in_run = offsets < vec4(window.end_place - window.first_place);

    var read = Quad();
    read.index = window.first_index.x + offsets;
    read.inside = vec4(whole) | (in_run & vec4(quad < window.tile_quads));
    @if(INTERLEAVED) {
        let positions = window.origin + places * constants::COMPONENTS + tile.y;
        read.channels[0] = read_numbers(positions);
        @if(CHANNELS_2) read.channels[1] = read_numbers(positions + 1u);
        @if(CHANNELS_3) read.channels[2] = read_numbers(positions + 2u);
        @if(CHANNELS_4) read.channels[3] = read_numbers(positions + 3u);
    }
    @else if whole {
        read.channels[0] = read_four(window.origin / 4u + flat_quad);
    } else {
        read.channels[0] = read_numbers(window.origin + places);
    }
    return read;
}
