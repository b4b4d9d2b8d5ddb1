// Scans a tile of one batch, for GPUs. Neighbouring threads read and write neighbouring quads, and
// hold them in registers in between. Only each quad's total goes through workgroup memory, where
// a thread folds a *run* of BATCH consecutive ones.
//
// The package `tile` is this module or scan/blocked.wesl. Every thread must call `take_up`, and a
// barrier must follow before `write_tile` or another `take_up`.

import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::scan::output::write_after;
import gpureduce::scan::quad::{Prefixes, scan_quad};
import gpureduce::scan::span::{Span, share_run, span_of_run};
import gpureduce::scan::workgroup::scan_workgroup;

struct Held { total: State, quads: array<Prefixes, BATCH> }

// First each quad's total, then the fold of the earlier quads of its run.
var<workgroup> in_run: array<State, constants::QUAD_STATES>;

// A gap after every 32 entries spreads the starts of the runs over the memory banks.
fn spaced(quad: u32) -> u32 {
    return quad + quad / 32u;
}

fn share(quad: u32, prefixes: Prefixes) -> Prefixes {
    in_run[spaced(quad)] = prefixes[3];
    return prefixes;
}

fn scan_batch(batch: Batch, thread_index: u32) -> Held {
    var held = Held();
    held.quads[0] = share(thread_index, scan_quad(batch[0]));
    @if(BATCH_2) held.quads[1] = share(thread_index + THREADS, scan_quad(batch[1]));
    @if(BATCH_4) {
        held.quads[2] = share(thread_index + 2u * THREADS, scan_quad(batch[2]));
        held.quads[3] = share(thread_index + 3u * THREADS, scan_quad(batch[3]));
    }
    @if(BATCH_8) {
        held.quads[4] = share(thread_index + 4u * THREADS, scan_quad(batch[4]));
        held.quads[5] = share(thread_index + 5u * THREADS, scan_quad(batch[5]));
        held.quads[6] = share(thread_index + 6u * THREADS, scan_quad(batch[6]));
        held.quads[7] = share(thread_index + 7u * THREADS, scan_quad(batch[7]));
    }
    return held;
}

fn pass_quad(at: u32, before: State) -> State {
    let total = in_run[at];
    in_run[at] = before;
    return combine_states(before, total);
}

fn fold_run(thread_index: u32) -> State {
    let at = spaced(thread_index * BATCH);
    var state = pass_quad(at, empty_state());
    @if(BATCH_2) state = pass_quad(at + 1u, state);
    @if(BATCH_4) state = pass_quad(at + 3u, pass_quad(at + 2u, state));
    @if(BATCH_8) state = pass_quad(at + 5u, pass_quad(at + 4u, state));
    @if(BATCH_8) state = pass_quad(at + 7u, pass_quad(at + 6u, state));
    return state;
}

fn take_up(tile: vec3u, thread_index: u32) -> Held {
    var held = Held();
    if walk::is_whole(tile) {
        held = scan_batch(read_batch(tile, thread_index, 0u, 1u, true), thread_index);
    } else {
        held = scan_batch(read_batch(tile, thread_index, 0u, 1u, false), thread_index);
    }
    workgroupBarrier();
    let own = fold_run(thread_index);
    let scanned = scan_workgroup(own, thread_index);
    share_run(thread_index, own, scanned);
    held.total = scanned.total;
    return held;
}

fn write_held(tile: vec3u, quad: u32, span: Span, prefixes: Prefixes) {
    write_after(tile, quad, span_of_run(span, quad / BATCH), in_run[spaced(quad)], prefixes);
}

fn write_tile(tile: vec3u, thread_index: u32, span: Span, held: Held) {
    write_held(tile, thread_index, span, held.quads[0]);
    @if(BATCH_2) write_held(tile, thread_index + THREADS, span, held.quads[1]);
    @if(BATCH_4) {
        write_held(tile, thread_index + 2u * THREADS, span, held.quads[2]);
        write_held(tile, thread_index + 3u * THREADS, span, held.quads[3]);
    }
    @if(BATCH_8) {
        write_held(tile, thread_index + 4u * THREADS, span, held.quads[4]);
        write_held(tile, thread_index + 5u * THREADS, span, held.quads[5]);
        write_held(tile, thread_index + 6u * THREADS, span, held.quads[6]);
        write_held(tile, thread_index + 7u * THREADS, span, held.quads[7]);
    }
}
