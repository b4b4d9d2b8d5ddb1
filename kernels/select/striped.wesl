// Selects from a tile of one batch, as the package `tile` of scan/tiles.wesl. The walk is INTERLEAVED, so a
// *stripe* of consecutive elements has one element of each thread. Neighbouring threads then read neighbouring
// elements, and write neighbouring items.
//
// An element's *mark* is a bit that says whether it is selected. The marks of 32 neighbours in a stripe are a
// *ballot*. A scan of the ballots' counts, and the earlier marks of its own ballot, tell an item its place.

import gpureduce::select::items::{item_of, marks_of, state_of, write_count, write_item};
import gpureduce::fold::state::State;
import gpureduce::scan::span::Span;
import gpureduce::scan::workgroup::scan_workgroup;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

// Element k of a thread's n-th quad is in the stripe k × BATCH + n. There are at most 32 stripes.
const QUAD_STRIPES = vec4(0u, 1u, 2u, 3u) * BATCH;
const STRIPE_BALLOTS = THREADS / 32u;

// `before` counts the tile's items before the ballot.
struct Ballot { marks: u32, before: u32 }
struct LoadedTile { total: State, batch: Batch }

// A thread's mark in each stripe.
var<workgroup> thread_marks: array<u32, THREADS>;
var<workgroup> ballots: array<Ballot, THREADS>;

fn quad_marks(quad: Quad) -> u32 {
    return marks_of(quad, vec4(1u) << QUAD_STRIPES);
}

fn batch_marks(batch: Batch) -> u32 {
    var marks = quad_marks(batch[0]);
    @if(BATCH_2) marks |= quad_marks(batch[1]) << 1u;
    @if(BATCH_4) marks |= (quad_marks(batch[2]) << 2u) | (quad_marks(batch[3]) << 3u);
    @if(BATCH_8) marks |= (quad_marks(batch[4]) << 4u) | (quad_marks(batch[5]) << 5u);
    @if(BATCH_8) marks |= (quad_marks(batch[6]) << 6u) | (quad_marks(batch[7]) << 7u);
    return marks;
}

// Four marks of a ballot, from its `nth` on. `first` is the ballot's first thread.
fn four_marks(stripe: u32, first: u32, nth: u32) -> u32 {
    let at = first + nth;
    let four = vec4(thread_marks[at], thread_marks[at + 1u], thread_marks[at + 2u], thread_marks[at + 3u]);
    return dot((four >> vec4(stripe)) & vec4(1u), vec4(1u, 2u, 4u, 8u) << vec4(nth));
}

fn ballot_of(stripe: u32, first: u32) -> u32 {
    return four_marks(stripe, first, 0u) | four_marks(stripe, first, 4u)
        | four_marks(stripe, first, 8u) | four_marks(stripe, first, 12u)
        | four_marks(stripe, first, 16u) | four_marks(stripe, first, 20u)
        | four_marks(stripe, first, 24u) | four_marks(stripe, first, 28u);
}

fn load_tile(tile: vec3u, thread_index: u32) -> LoadedTile {
    var batch = Batch();
    // Whole tiles get a copy of the code that checks no bounds, unless it is too slow to compile.
    @if(FEW_COPIES) {
        batch = read_batch(tile, thread_index, 0u, 1u, walk::is_whole(tile));
        thread_marks[thread_index] = batch_marks(batch);
    }
    @else if walk::is_whole(tile) {
        batch = read_batch(tile, thread_index, 0u, 1u, true);
        thread_marks[thread_index] = batch_marks(batch);
    } else {
        batch = read_batch(tile, thread_index, 0u, 1u, false);
        thread_marks[thread_index] = batch_marks(batch);
    }
    workgroupBarrier();
    // In each group of 32 threads, thread k gathers the group's ballot for stripe k.
    let stripe = thread_index % 32u;
    let marks = ballot_of(stripe, thread_index - stripe);
    let nth = stripe * STRIPE_BALLOTS + thread_index / 32u;
    let scanned = scan_workgroup(state_of(marks), nth);
    ballots[nth] = Ballot(marks, scanned.before[0]);
    // That scan's memory was indexed by `nth`, and the next scan indexes it by `thread_index`.
    workgroupBarrier();
    return LoadedTile(scanned.total, batch);
}

fn write_element(quad: Quad, k: u32, stripe: u32, thread_index: u32, start: u32) {
    let ballot = ballots[stripe * STRIPE_BALLOTS + thread_index / 32u];
    let own = 1u << (thread_index % 32u);
    let place = start + ballot.before + countOneBits(ballot.marks & (own - 1u));
    if (ballot.marks & own) != 0u {
        write_item(place, item_of(quad, k));
    }
}

fn write_quad(quad: Quad, nth: u32, thread_index: u32, start: u32) {
    write_element(quad, 0u, QUAD_STRIPES[0] + nth, thread_index, start);
    write_element(quad, 1u, QUAD_STRIPES[1] + nth, thread_index, start);
    write_element(quad, 2u, QUAD_STRIPES[2] + nth, thread_index, start);
    write_element(quad, 3u, QUAD_STRIPES[3] + nth, thread_index, start);
}

fn write_tile(tile: vec3u, thread_index: u32, span: Span, loaded: LoadedTile) {
    let start = span.start[0];
    let batch = loaded.batch;
    write_quad(batch[0], 0u, thread_index, start);
    @if(BATCH_2) write_quad(batch[1], 1u, thread_index, start);
    @if(BATCH_4) {
        write_quad(batch[2], 2u, thread_index, start);
        write_quad(batch[3], 3u, thread_index, start);
    }
    @if(BATCH_8) {
        write_quad(batch[4], 4u, thread_index, start);
        write_quad(batch[5], 5u, thread_index, start);
        write_quad(batch[6], 6u, thread_index, start);
        write_quad(batch[7], 7u, thread_index, start);
    }
    write_count(tile, thread_index, start + loaded.total[0]);
}
