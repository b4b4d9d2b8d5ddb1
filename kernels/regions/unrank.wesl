// Looks up the element and the index for each rank, which is a place in the sorted order of the whole source.

import gpureduce::grid::workgroup_number;
import gpureduce::sort::sorted::{Bits, sorted_indices, sorted_values};

var<storage, read> ranks: array<u32>;
var<storage, read_write> values_out: array<Bits>;
var<storage, read_write> indices_out: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let nth = workgroup_number(id) * constants::THREADS + thread_index;
    if nth < length::value() {
        values_out[nth] = sorted_values[ranks[nth]];
        indices_out[nth] = sorted_indices[ranks[nth]];
    }
}
