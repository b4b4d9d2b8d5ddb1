// An input that reads nothing: each element is its own position.

import gpureduce::inputs::spots::Spots;
import package::inputs::strides::{line_start, positions_of};

alias Element = u32;
const CHANNELS = 1u;

var<private> start: u32 = 0u;

fn enter(line: u32) {
    start = line_start(line);
}

fn fetch(spots: Spots, together: bool) -> array<array<u32, 4>, 1> {
    let at = positions_of(spots, start);
    return array(array(at[0], at[1], at[2], at[3]));
}
