// Walks the lines of an array. Here a "tile" is one thread's block: its first place in a line, and that line.

import gpureduce::inputs::coordinates::along_line;
import gpureduce::reduce::assignment::{is_inside, places_of};
import gpureduce::walks::quad::Quad;
// An element's index is its position in an array that has strides of its own.
import package::inputs::strides::{positions_of, strides};

struct Lines {
    // Whether each quad is four elements that one wide load brings.
    aligned_quads: u32,
    index_high: u32,
}

var<uniform> lines: Lines;

fn enter(block: vec3u) {
    gpureduce::position::index_high = lines.index_high;
    source::enter(block.y);
}

// In this walk, "whole" only picks the copy of the code that has wide loads. Both check the bounds.
fn is_whole(block: vec3u) -> bool {
    return lines.aligned_quads != 0u;
}

fn read_quad(block: vec3u, quad: u32, whole: bool) -> Quad {
    let places = places_of(block, quad);
    let coordinates = along_line(places);
    return Quad(source::fetch(coordinates, whole), positions_of(coordinates, strides.origin), is_inside(places));
}
