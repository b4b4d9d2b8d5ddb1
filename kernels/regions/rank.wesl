// Gives each element its *rank*: its place in the sorted order of the whole source. No two are equal.

import gpureduce::grid::workgroup_number;

var<storage, read> sorted_indices: array<u32>;
var<storage, read_write> ranks: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let rank = workgroup_number(id) * constants::THREADS + thread_index;
    if rank < length::value() {
        ranks[sorted_indices[rank]] = rank;
    }
}
