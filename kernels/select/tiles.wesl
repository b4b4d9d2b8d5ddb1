// A pass of the radix selection of the k-th best. It is like privatised/tiles.wesl, but reads less.
//
// In the first pass each thread notes its best element. Once the target is known to be better than
// that, the thread reads no more. Once few elements share the target's prefix, no thread counts any
// more. Every later digit then comes out as the greatest, so the last pass collects them all.

import gpureduce::quantiles::targets::{as_code, known_target, radix_job, top_word};
import gpureduce::privatised::job::{table_job, tile_number};
import gpureduce::privatised::table;
import gpureduce::privatised::tiles::add_iteration;
import gpureduce::walks::batch::THREADS;

// The time to rank finalists grows with their square, so more than this are worth another pass.
const FEW_SHARERS = 1024u;

// The top word of each thread's best code.
var<storage, read_write> thread_bests: array<u32>;

fn may_hold_any(thread: u32) -> bool {
    @if(FIRST_PASS) return true;
    @else {
        let known = top_word(as_code(radix_job.prefix_mask));
        return (thread_bests[thread] & known) <= top_word(known_target(0u, 0u).prefix);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = table_job.first_tile + workgroup;
    let thread = tile_number(tile) * THREADS + thread_index;
    let reads = may_hold_any(thread);
    @if(!FIRST_PASS && !COLLECTS) if known_target(0u, 0u).sharers <= FEW_SHARERS {
        return;
    }
    walk::enter(tile);
    binner::begin(thread_index, 0u);
    @if(!COLLECTS) {
        table::open(thread_index, 0u, tile.x + tile.y);
        workgroupBarrier();
    }
    if reads {
        for (var iteration = 0u; iteration < table_job.iterations; iteration++) {
            add_iteration(tile, thread_index, iteration);
        }
    }
    @if(FIRST_PASS) thread_bests[thread] = binner::best_word;
    @if(!COLLECTS) {
        workgroupBarrier();
        table::close(thread_index);
    }
}
