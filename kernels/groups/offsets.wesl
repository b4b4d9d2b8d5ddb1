// Writes the offsets of segments as u32. A thread has one offset. The package `rows` has the number of rows.
// With EVEN the offsets cut the rows into equal parts. Otherwise they are read, and clamped to the rows.

import gpureduce::grid::workgroup_number;
import gpureduce::inputs::coordinates::along_line;

var<storage, read_write> plain_offsets: array<u32>;

// a × b / divisor, where the product may pass 32 bits. It needs a < divisor < 2³⁰.
fn multiply_divide(a: u32, b: u32, divisor: u32) -> u32 {
    var quotient = 0u;
    var remainder = 0u;
    for (var bit = 32u; bit > 0u; bit--) {
        remainder = 2u * remainder + a * ((b >> (bit - 1u)) & 1u);
        quotient = 2u * quotient + remainder / divisor;
        remainder %= divisor;
    }
    return quotient;
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let nth = workgroup_number(id) * constants::THREADS + thread_index;
    if nth >= length::value() {
        return;
    }
    @if(EVEN) {
        let segments = length::value() - 1u;
        plain_offsets[nth] = nth * (rows::value() / segments) + multiply_divide(rows::value() % segments, nth, segments);
    }
    @else {
        offsets::enter(0u);
        plain_offsets[nth] = min(offsets_number::of_element(offsets::fetch(along_line(vec4(nth)), false)[0][0]), rows::value());
    }
}
