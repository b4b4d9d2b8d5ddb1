// Finds the runs of equal values in a sorted array.
//
// With MARKS a thread has one value, and writes whether it starts a run. Otherwise it has one run, and
// writes its value and its length.

import gpureduce::grid::workgroup_number;
import gpureduce::radix::sort_key;
import gpureduce::sort::sorted::{sorted_values, to_value};

var<storage, read> run_starts: array<u32>;
var<storage, read_write> unique_words: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let nth = workgroup_number(id) * constants::THREADS + thread_index;
    if nth >= length::value() {
        return;
    }
    @if(MARKS) {
        let differences = vec2(sort_key(to_value(sorted_values[nth])) ^ sort_key(to_value(sorted_values[max(nth, 1u) - 1u])));
        unique_words[nth] = u32(nth == 0u || any(differences != vec2u()));
    }
    @else {
        let start = run_starts[nth];
        let end = select(run_starts[nth + 1u], value_count::value(), nth + 1u == length::value());
        let bits = vec2(sorted_values[start]);
        @if(VALUE_64) const WORDS = 4u;
        @else const WORDS = 2u;
        unique_words[nth * WORDS] = bits.x;
        @if(VALUE_64) unique_words[nth * WORDS + 1u] = bits.y;
        unique_words[nth * WORDS + WORDS / 2u] = end - start;
    }
}
