// A pass of a radix selection in one channel. It is like privatised/tiles.wesl, but reads less: each thread
// leaves a *note* about its elements, and reads them again only if a target may be among them.
//
// For quantiles, the note has a bit for each digit that the thread counted, modulo 32. With TOP_K, the note
// is the top word of the thread's best key. Once few elements share the prefix of the k-th best, no thread
// counts any more. Every later digit then comes out as the greatest, so the last pass collects all those
// elements.

import gpureduce::quantiles::targets::{as_key, known_target, radix_job, top_word};
import gpureduce::privatised::job::{table_job, tile_number};
import gpureduce::privatised::table;
import gpureduce::privatised::tiles::{add_iteration, iterations_in};
import gpureduce::walks::batch::THREADS;

// The time to rank candidates grows with their square, so a bucket larger than this is worth another pass.
const SMALL_BUCKET = 1024u;

var<storage, read_write> thread_notes: array<u32>;

// The bit of a note for the latest digit of a target.
fn bit_of(nth_target: u32) -> u32 {
    let prefix = known_target(0u, min(nth_target, radix_job.channel_targets - 1u)).prefix;
    return 1u << ((prefix >> firstTrailingBit(radix_job.prefix_mask.x)) % 32u);
}

fn may_hold_any(thread: u32) -> bool {
    @if(FIRST_PASS) return true;
    @elif(TOP_K) {
        let known = top_word(as_key(radix_job.prefix_mask));
        return (thread_notes[thread] & known) <= top_word(known_target(0u, 0u).prefix);
    }
    @else return (thread_notes[thread] & (bit_of(0u) | bit_of(1u) | bit_of(2u) | bit_of(3u))) != 0u;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = table_job.first_tile + workgroup;
    let thread = tile_number(tile) * THREADS + thread_index;
    let reads = may_hold_any(thread);
    @if(TOP_K && !FIRST_PASS && !COLLECTS) if known_target(0u, 0u).bucket_size <= SMALL_BUCKET {
        return;
    }
    walk::enter(tile);
    binner::begin(thread_index, 0u);
    @if(!COLLECTS) {
        table::open(thread_index, 0u, tile.x + tile.y);
        workgroupBarrier();
    }
    if reads {
        for (var iteration = 0u; iteration < iterations_in(tile); iteration++) {
            add_iteration(tile, thread_index, iteration);
        }
    }
    @if(TOP_K && FIRST_PASS) thread_notes[thread] = binner::best_word;
    @elif(!TOP_K) if radix_job.shift != 0u {
        thread_notes[thread] = binner::digit_bits;
    }
    @if(!COLLECTS) {
        workgroupBarrier();
        table::close(thread_index);
    }
}
