// Lists the ranks in each region up to its k-th, in any order. The source has each element's rank in the
// whole sort.

import gpureduce::walks::batch::THREADS;

const LEFT_OUT = 0xffffffffu;

struct CollectJob { k: u32 }

var<uniform> collect_job: CollectJob;
var<storage, read> last_ranks: array<u32>;
var<storage, read_write> found_counts: array<atomic<u32>>;
var<storage, read_write> found_ranks: array<u32>;

fn collect(rank: u32, inside: bool, last: u32) {
    if inside & (rank <= last) & (rank != LEFT_OUT) {
        found_ranks[walk::region * collect_job.k + atomicAdd(&found_counts[walk::region], 1u)] = rank;
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) tile: vec3u) {
    walk::enter(tile);
    let last = last_ranks[walk::region];
    for (var nth = thread_index; nth < walk::quads; nth += THREADS) {
        let quad = walk::read_quad(tile, nth, false);
        collect(quad.channels[0][0], quad.inside[0], last);
        collect(quad.channels[0][1], quad.inside[1], last);
        collect(quad.channels[0][2], quad.inside[2], last);
        collect(quad.channels[0][3], quad.inside[3], last);
    }
}
