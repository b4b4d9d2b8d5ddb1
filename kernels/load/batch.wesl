// Shares a tile's quads out among the threads of a workgroup.
//
// A thread reads its share, its *block*, in trips of one *batch* of 1, 2, 4 or 8 quads. A batch is
// unrolled, so that all its loads are in flight together: WGSL's loops carry a guard against
// running for ever, which keeps drivers from unrolling them.

import source::read_quad;
@if(MERGING) import source::Quad;
@else import gpureduce::load::quad::Quad;

const THREADS: u32 = constants::THREADS;
// The condition BATCH_n says that this is at least n.
const BATCH: u32 = constants::BATCH;

alias Batch = array<Quad, BATCH>;

fn read_batch(tile: vec3u, rank: u32, trip: u32, trips: u32, whole: bool) -> Batch {
    // Neighbouring threads read neighbouring quads, unless the order forbids it.
    @if(IN_ORDER) let first = (rank * trips + trip) * BATCH;
    @else let first = trip * BATCH * THREADS + rank;
    @if(IN_ORDER) const stride = 1u;
    @else const stride = THREADS;

    let a = read_quad(tile, first, whole);
    @if(BATCH_2) let b = read_quad(tile, first + stride, whole);
    @if(BATCH_4) let c = read_quad(tile, first + 2u * stride, whole);
    @if(BATCH_4) let d = read_quad(tile, first + 3u * stride, whole);
    @if(BATCH_8) return Batch(
        a, b, c, d,
        read_quad(tile, first + 4u * stride, whole),
        read_quad(tile, first + 5u * stride, whole),
        read_quad(tile, first + 6u * stride, whole),
        read_quad(tile, first + 7u * stride, whole),
    );
    @elif(BATCH_4) return Batch(a, b, c, d);
    @elif(BATCH_2) return Batch(a, b);
    @else return Batch(a);
}
