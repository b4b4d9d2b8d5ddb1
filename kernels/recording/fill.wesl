// Sets each word of a run to `length::value()`, which may be a constant such as 0, or a count on the GPU.
// With KEEPS_LESS, a word that is less already stays.

import gpureduce::grid::workgroup_number;

struct FillJob { first: u32, words: u32 }

var<uniform> fill_job: FillJob;
var<storage, read_write> filled: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let word = workgroup_number(id) * constants::THREADS + thread_index;
    if word < fill_job.words {
        @if(KEEPS_LESS) filled[fill_job.first + word] = min(filled[fill_job.first + word], length::value());
        @else filled[fill_job.first + word] = length::value();
    }
}
