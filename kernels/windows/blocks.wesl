// Slides a window along one axis of the tile, in place. Nothing is ever subtracted.
//
// A thread has a *block* of consecutive places. A window that is longer than a block is a suffix of its
// first block, some whole blocks, and a prefix of its last (van Herk; Gil and Werman).
// BLOCK is odd, so that the blocks of neighbouring threads lie in different banks of workgroup memory.
//
// The package `block` has a namesake of each function here that takes `nth`, which calls it for the whole block.

import gpureduce::windows::job::{BLOCK, PLACES, THREADS, divided, slide_job, thread, tile};

// Two halves take turns, so that a step needs only one barrier.
var<workgroup> totals: array<op::Acc, 2u * THREADS>;

var<private> held: array<op::Acc, BLOCK>;
var<private> first_place: u32 = 0u;
// The places from one element of the block to the next.
var<private> stride: u32 = 0u;

// The functions that take `nth` have their other operands here.
var<private> running: op::Acc;
var<private> passed_block: op::Acc;
var<private> distance: u32 = 0u;

// What is read past the tile's end goes only into windows that have no output.
fn element_at(offset: u32) -> op::Acc {
    return tile[min(first_place + offset * stride, PLACES - 1u)];
}

fn hold(nth: u32) {
    held[nth] = element_at(nth);
}

fn release(nth: u32) {
    tile[first_place + nth * stride] = held[nth];
}

fn write_prefix(nth: u32) {
    if nth > 0u {
        running = op::combine(running, held[nth]);
        tile[first_place + nth * stride] = running;
    }
}

fn make_suffix(nth: u32) {
    let later = BLOCK - 1u - nth;
    if later > 0u {
        let earlier = max(later, 1u) - 1u;
        held[earlier] = op::combine(held[earlier], held[later]);
    }
}

// From some place of the block on, windows end one block later, and so hold one more whole block.
fn append_blocks(nth: u32) {
    if nth + distance % BLOCK == BLOCK {
        running = passed_block;
    }
    held[nth] = op::combine(held[nth], running);
}

fn append_element(nth: u32) {
    held[nth] = op::combine(held[nth], element_at(nth + distance));
}

// Folds `count` blocks, from `skipped` after the thread's own. Each step doubles the runs of blocks
// that are known. Every thread must call this.
fn fold_blocks(own_total: op::Acc, skipped: u32, count: u32) -> op::Acc {
    var folded = op::identity();
    var run = own_total;
    var next = thread + skipped * stride;
    var half = 0u;
    for (var span = 1u; span <= count; span *= 2u) {
        totals[half + thread] = run;
        workgroupBarrier();
        if (count & span) != 0u {
            folded = op::combine(folded, totals[half + min(next, THREADS - 1u)]);
            next += span * stride;
        }
        run = op::combine(run, totals[half + min(thread + span * stride, THREADS - 1u)]);
        half = THREADS - half;
    }
    return folded;
}

// Each place gets the window that starts there. A pass that makes totals needs that only at each
// block's first place, and its size is a whole number of blocks. Every thread must call this.
fn slide(axis_stride: u32, size: u32) {
    stride = axis_stride;
    let band = select(divided(thread, slide_job.by_width), thread, stride == 1u);
    first_place = thread + band * stride * (BLOCK - 1u);
    let has_block = first_place + (BLOCK - 1u) * stride < PLACES;
    let makes_totals = slide_job.makes_totals != 0u;
    block::hold();
    distance = 1u;
    if size > BLOCK || makes_totals {
        distance = size - 1u;
        running = held[0];
        if has_block && !makes_totals {
            block::write_prefix();
        }
        block::make_suffix();
        let last_block = (size - 1u) / BLOCK;
        running = fold_blocks(held[0], u32(!makes_totals), select(last_block - 1u, last_block + 1u, makes_totals));
        workgroupBarrier();
        if makes_totals {
            held[0] = running;
            distance = size;
        } else {
            passed_block = op::combine(running, element_at((last_block + 1u) * BLOCK - 1u));
            block::append_blocks();
        }
    }
    // A short window takes each of its elements here, and a longer one only the prefix at its end.
    for (; distance < size; distance++) {
        block::append_element();
    }
    workgroupBarrier();
    if has_block {
        block::release();
    }
    workgroupBarrier();
}
