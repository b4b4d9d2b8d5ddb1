// Copies words between two arrays of one shape. The inputs `source` and `destination` give each word's
// position in either.

import gpureduce::inputs::spots::along_line;

struct CopyJob { first_workgroup: u32, words: u32 }

var<uniform> copy_job: CopyJob;
var<storage, read> words_in: array<u32>;
var<storage, read_write> words_out: array<u32>;

const THREADS: u32 = constants::THREADS;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let word = copy_job.first_workgroup * THREADS + id.x;
    if word >= copy_job.words {
        return;
    }
    source::enter(0u);
    destination::enter(0u);
    let spots = along_line(vec4(word));
    words_out[destination::fetch(spots, false)[0][0]] = words_in[source::fetch(spots, false)[0][0]];
}
