// Divides a tile's quads among the threads of a workgroup.
//
// A thread reads its quads, its *block*, in iterations of one *batch* of 1, 2, 4 or 8 quads. A batch is
// unrolled, so that all its loads are in flight together. Drivers cannot do that themselves, since WGSL's
// loops carry a guard against running for ever.

import walk::read_quad;
@if(MERGING) import walk::Quad;
@else import gpureduce::walks::quad::Quad;

const THREADS: u32 = constants::THREADS;
// The condition BATCH_n says that this is at least n.
const BATCH: u32 = constants::BATCH;

alias Batch = array<Quad, BATCH>;

// From one quad of a batch to the next. Neighbouring threads read neighbouring quads, unless the
// order forbids it.
@if(IN_ORDER) const STRIDE = 1u;
@else const STRIDE = THREADS;

fn first_quad(thread_index: u32, iteration: u32, iterations: u32) -> u32 {
    @if(IN_ORDER) return (thread_index * iterations + iteration) * BATCH;
    // The remainder changes nothing, but lets compilers work out much of each address.
    @else return iteration * BATCH * THREADS + thread_index % THREADS;
}

fn read_batch(tile: vec3u, thread_index: u32, iteration: u32, iterations: u32, whole: bool) -> Batch {
    let first = first_quad(thread_index, iteration, iterations);
    let a = read_quad(tile, first, whole);
    @if(BATCH_2) let b = read_quad(tile, first + STRIDE, whole);
    @if(BATCH_4) let c = read_quad(tile, first + 2u * STRIDE, whole);
    @if(BATCH_4) let d = read_quad(tile, first + 3u * STRIDE, whole);
    @if(BATCH_8) return Batch(
        a, b, c, d,
        read_quad(tile, first + 4u * STRIDE, whole),
        read_quad(tile, first + 5u * STRIDE, whole),
        read_quad(tile, first + 6u * STRIDE, whole),
        read_quad(tile, first + 7u * STRIDE, whole),
    );
    @elif(BATCH_4) return Batch(a, b, c, d);
    @elif(BATCH_2) return Batch(a, b);
    @else return Batch(a);
}

// The next three functions serve any BATCH: with `% BATCH`, a short batch repeats its quads.

fn is_all_inside(b: Batch) -> bool {
    return all(
        b[0].inside & b[1 % BATCH].inside & b[2 % BATCH].inside & b[3 % BATCH].inside &
        b[4 % BATCH].inside & b[5 % BATCH].inside & b[6 % BATCH].inside & b[7 % BATCH].inside
    );
}

fn is_any_inside(b: Batch) -> bool {
    return any(
        b[0].inside | b[1 % BATCH].inside | b[2 % BATCH].inside | b[3 % BATCH].inside |
        b[4 % BATCH].inside | b[5 % BATCH].inside | b[6 % BATCH].inside | b[7 % BATCH].inside
    );
}

// The batch with every element marked as inside, by constants, so that the compiler drops the masks.
fn unmasked(batch: Batch) -> Batch {
    var b = batch;
    b[0].inside = vec4(true);
    b[1 % BATCH].inside = vec4(true);
    b[2 % BATCH].inside = vec4(true);
    b[3 % BATCH].inside = vec4(true);
    b[4 % BATCH].inside = vec4(true);
    b[5 % BATCH].inside = vec4(true);
    b[6 % BATCH].inside = vec4(true);
    b[7 % BATCH].inside = vec4(true);
    return b;
}
