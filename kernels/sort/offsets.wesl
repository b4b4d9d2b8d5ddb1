// Finds where each group starts among sorted keys. A thread has one group, and searches for it.

import gpureduce::grid::workgroup_number;

var<storage, read> sorted_keys: array<u32>;
var<storage, read_write> group_offsets: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let group = workgroup_number(id) * constants::THREADS + thread_index;
    if group >= length::value() {
        return;
    }
    var low = 0u;
    var high = key_count::value();
    while low < high {
        let middle = (low + high) / 2u;
        let is_before = sorted_keys[middle] < group;
        low = select(low, middle + 1u, is_before);
        high = select(middle, high, is_before);
    }
    group_offsets[group] = low;
}
