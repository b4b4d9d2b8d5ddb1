// Copies words between two arrays of one shape, which may have gaps.

import gpureduce::grid::workgroup_number;

struct CopyJob {
    // The first word's position in the source, and in the destination.
    origins: vec2u,
    axes: u32,
    // For each axis, innermost first: its length, and its stride in either array.
    table: array<vec4u, 32>,
}

var<uniform> copy_job: CopyJob;
var<storage, read> words_in: array<u32>;
var<storage, read_write> words_out: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    var rest = workgroup_number(id) * constants::THREADS + thread_index;
    if rest >= length::value() {
        return;
    }
    var positions = copy_job.origins;
    for (var k = 0u; k < copy_job.axes; k++) {
        let axis = copy_job.table[k];
        positions += rest % axis.x * axis.yz;
        rest /= axis.x;
    }
    words_out[positions.y] = words_in[positions.x];
}
