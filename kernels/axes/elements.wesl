// A box of an array in one binding, as a source of lines. Positions count numbers.
//
// With four channels, the innermost axis is kept and one load brings a place of four results.

import gpureduce::axes::share::{is_inside, places_of};
import gpureduce::load::packed::{read_four, read_numbers};
import gpureduce::load::quad::Quad;

struct Box {
    origin: u32,
    // Whether each quad is four consecutive numbers from a multiple of four.
    aligned_quads: u32,
    // The index of place 0: the low word, then the high one.
    first_index: vec2u,
    last_kept: u32,
    last_reduced: u32,
    // The mask's bit for position 0.
    first_bit: u32,
    // Innermost first: each axis's length, its stride, and what a step adds to the index.
    kept: array<vec4u, constants::MAX_AXES>,
    reduced: array<vec4u, constants::MAX_AXES>,
}

@group(0) @binding(8) var<uniform> source_window: Box;

fn high_index() -> u32 {
    return source_window.first_index.y;
}

fn line_position(line: u32) -> u32 {
    var position = source_window.origin;
    var rest = line * constants::CHANNELS;
    for (var k = 0u; k < source_window.last_kept; k++) {
        let axis = source_window.kept[k];
        position += rest % axis.x * axis.y;
        rest /= axis.x;
    }
    return position + rest * source_window.kept[source_window.last_kept].y;
}

struct Located { position: vec4u, index: vec4u }

fn locate(places: vec4u, line_start: u32) -> Located {
    var at = Located(vec4(line_start), vec4(source_window.first_index.x));
    var rest = places;
    @if(SEVERAL_REDUCED_AXES) for (var k = 0u; k < source_window.last_reduced; k++) {
        let axis = source_window.reduced[k];
        let outer = rest / axis.x;
        let steps = rest - outer * axis.x;
        at = Located(at.position + steps * axis.y, at.index + steps * axis.z);
        rest = outer;
    }
    @if(SEVERAL_REDUCED_AXES) let last = source_window.reduced[source_window.last_reduced];
    @else let last = source_window.reduced[0];
    return Located(at.position + rest * last.y, at.index + rest * last.z);
}

// Here it only picks the copy of the code that has wide loads. Places are checked in both.
fn is_whole(share: vec3u) -> bool {
    return source_window.aligned_quads != 0u;
}

fn read_quad(share: vec3u, quad: u32, whole: bool) -> Quad {
    let places = places_of(share, quad);
    let at = locate(places, share.y);

    var read = Quad();
    read.index = at.index;
    read.inside = is_inside(places);
    @if(MASKED) read.inside &= gpureduce::load::mask::is_shown(at.position + source_window.first_bit);
    @if(CHANNELS_4) {
        let a = read_four(at.position[0] / 4u);
        let b = read_four(at.position[1] / 4u);
        let c = read_four(at.position[2] / 4u);
        let d = read_four(at.position[3] / 4u);
        read.channels[0] = vec4(a[0], b[0], c[0], d[0]);
        read.channels[1] = vec4(a[1], b[1], c[1], d[1]);
        read.channels[2] = vec4(a[2], b[2], c[2], d[2]);
        read.channels[3] = vec4(a[3], b[3], c[3], d[3]);
    }
    @else if whole {
        read.channels[0] = read_four(at.position[0] / 4u);
    } else {
        read.channels[0] = read_numbers(at.position);
    }
    return read;
}
