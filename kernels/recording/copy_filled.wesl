// Copies a run of words, with zeros in the place of the bytes past a length.

import gpureduce::grid::workgroup_number;

struct Job { first: u32, words: u32 }

var<uniform> job: Job;
var<storage, read> words_in: array<u32>;
var<storage, read_write> words_out: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let word = workgroup_number(id) * constants::THREADS + thread_index;
    if word < job.words {
        let filled_bytes = max(length::value(), 4u * word) - 4u * word;
        let mask = select(~0u, (1u << (filled_bytes % 4u * 8u)) - 1u, filled_bytes < 4u);
        words_out[word] = words_in[job.first + word] & mask;
    }
}
