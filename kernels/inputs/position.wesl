// An input that reads no source: each element is its own position.
//
// With DIVIDED or SEARCHED it is the number of the interval that holds that position, times a factor.
// DIVIDED intervals have one size. SEARCHED intervals lie between rising offsets.

import gpureduce::inputs::coordinates::Coordinates;
import package::inputs::strides::{line_start, positions_of};

alias Element = u32;
const CHANNELS = 1u;

// With SEARCHED, `size` is the number of intervals.
// Unless `inverse` is 0, `position * inverse >> shift` is `position / size`.
struct Intervals { size: u32, factor: u32, inverse: u32, shift: u32 }

var<uniform> intervals: Intervals;
var<storage, read> offsets: array<u32>;
var<private> start: u32 = 0u;

fn enter(line: u32) {
    start = line_start(line);
}

// A position in no interval gives all ones.
fn search(positions: vec4u) -> vec4u {
    // How many offsets are known to be at or before each position.
    var passed = vec4u();
    for (var step = 1u << firstLeadingBit(intervals.size + 1u); step > 0u; step /= 2u) {
        let at = min(passed + step - 1u, vec4(intervals.size));
        let found = vec4(offsets[at.x], offsets[at.y], offsets[at.z], offsets[at.w]);
        passed = select(passed, at + 1u, found <= positions);
    }
    return select(~vec4u(), (passed - 1u) * intervals.factor, passed - 1u < vec4(intervals.size));
}

fn divided(positions: vec4u) -> vec4u {
    if intervals.inverse != 0u {
        return (positions * intervals.inverse) >> vec4(intervals.shift);
    }
    return positions / intervals.size;
}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<u32, 4>, 1> {
    @if(DIVIDED) let at = divided(positions_of(coordinates, start)) * intervals.factor;
    @elif(SEARCHED) let at = search(positions_of(coordinates, start));
    @else let at = positions_of(coordinates, start);
    return array(array(at[0], at[1], at[2], at[3]));
}
