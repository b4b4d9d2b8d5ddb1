// From coordinates to *positions*: each coordinate times its stride, added up. Each input that imports
// this as `package::inputs::strides` has a copy of its own.
//
// A line's number stands for several axes with LINES, and so does x with NESTED. Their inner axes
// are in tables, innermost first, as a length and a stride.

import gpureduce::inputs::coordinates::Coordinates;

const MAX_AXES = 31;

struct Strides {
    // The strides of x's outermost axis, of y and of z.
    steps: vec3u,
    origin: u32,
    channel: u32,
    // The stride of the lines' outermost axis.
    line: u32,
    @if(LINES) line_axes: u32,
    @if(NESTED) x_axes: u32,
    @if(LINES) line_table: array<vec4u, MAX_AXES>,
    @if(NESTED) x_table: array<vec4u, MAX_AXES>,
}

var<uniform> strides: Strides;

fn line_start(line: u32) -> u32 {
    var position = strides.origin;
    var rest = line;
    @if(LINES) for (var k = 0u; k < strides.line_axes; k++) {
        let axis = strides.line_table[k];
        position += rest % axis.x * axis.y;
        rest /= axis.x;
    }
    return position + rest * strides.line;
}

fn positions_of(coordinates: Coordinates, start: u32) -> vec4u {
    var positions = start + coordinates.y * strides.steps.y + coordinates.z * strides.steps.z;
    var rest = coordinates.x;
    @if(NESTED) for (var k = 0u; k < strides.x_axes; k++) {
        let axis = strides.x_table[k];
        let outer = rest / axis.x;
        positions += (rest - outer * axis.x) * axis.y;
        rest = outer;
    }
    return positions + rest * strides.steps.x;
}
