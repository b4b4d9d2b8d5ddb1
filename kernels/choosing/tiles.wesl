// A pass of the radix selection of the k-th best. It is like tally/tiles.wesl, but reads less.
//
// In the first pass each thread notes its best element. Once the goal is known to be better than
// that, the thread reads no more. Once few elements share the goal's prefix, no thread counts any
// more. Every later digit then comes out as the greatest, so the last pass collects them all.

import gpureduce::quantiles::goals::{as_code, known_goal, radix_job, top_word};
import gpureduce::tally::job::{tally_job, tile_number};
import gpureduce::tally::table;
import gpureduce::tally::tiles::tally_trip;
import gpureduce::walks::batch::THREADS;

// The time to rank finalists grows with their square, so more than this are worth another pass.
const FEW_SHARERS = 1024u;

// The top word of each thread's best code.
var<storage, read_write> thread_bests: array<u32>;

fn may_hold_any(thread: u32) -> bool {
    @if(FIRST_PASS) return true;
    @else {
        let known = top_word(as_code(radix_job.prefix_mask));
        return (thread_bests[thread] & known) <= top_word(known_goal(0u, 0u).prefix);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = tally_job.first_tile + workgroup;
    let thread = tile_number(tile) * THREADS + rank;
    let reads = may_hold_any(thread);
    @if(!FIRST_PASS && !COLLECTS) if known_goal(0u, 0u).sharers <= FEW_SHARERS {
        return;
    }
    walk::enter(tile);
    tallier::begin(rank, 0u);
    @if(!COLLECTS) {
        table::open(rank, 0u, tile.x + tile.y);
        workgroupBarrier();
    }
    if reads {
        for (var trip = 0u; trip < tally_job.trips; trip++) {
            tally_trip(tile, rank, trip);
        }
    }
    @if(FIRST_PASS) thread_bests[thread] = tallier::best_word;
    @if(!COLLECTS) {
        workgroupBarrier();
        table::close(rank);
    }
}
