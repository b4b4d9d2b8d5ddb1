// A buffer with a mask as a source. Hidden elements are not inside, even in a whole tile.

import gpureduce::load::{buffer, mask};
import gpureduce::load::quad::Quad;

// The low word of the index of the element that has the first bit.
struct MaskWindow { first_index: u32 }

@group(0) @binding(12) var<uniform> mask_window: MaskWindow;

fn high_index() -> u32 {
    return buffer::high_index();
}

fn is_whole(tile: vec3u) -> bool {
    return buffer::is_whole(tile);
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    var read = buffer::read_quad(tile, quad, whole);
    read.inside &= mask::is_shown(read.index - mask_window.first_index);
    return read;
}
