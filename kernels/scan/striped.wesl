// Scans a tile of one batch, for GPUs. Neighbouring threads read and write neighbouring quads, and hold them
// in registers in between. Only each quad's total goes through workgroup memory, where a thread folds a *run*
// of BATCH consecutive totals.
//
// The package `tile` is this module or scan/blocked.wesl. Every thread must call `load_tile`, and a barrier
// must follow before `write_tile` or another `load_tile`.

import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::scan::output::write_after;
import gpureduce::scan::quad::{Prefixes, scan_quad};
import gpureduce::scan::span::{Span, store_run, span_of_run};
import gpureduce::scan::workgroup::scan_workgroup;

struct LoadedTile { total: State, quads: array<Prefixes, BATCH> }

// First each quad's total, then the fold of the earlier quads of its run.
var<workgroup> in_run: array<State, constants::QUAD_STATES>;

// A gap after every 32 entries spreads the starts of the runs over the memory banks.
fn spaced(quad: u32) -> u32 {
    return quad + quad / 32u;
}

fn store_total(quad: u32, prefixes: Prefixes) -> Prefixes {
    in_run[spaced(quad)] = prefixes[3];
    return prefixes;
}

fn scan_batch(batch: Batch, thread_index: u32) -> LoadedTile {
    var loaded = LoadedTile();
    loaded.quads[0] = store_total(thread_index, scan_quad(batch[0]));
    @if(BATCH_2) loaded.quads[1] = store_total(thread_index + THREADS, scan_quad(batch[1]));
    @if(BATCH_4) {
        loaded.quads[2] = store_total(thread_index + 2u * THREADS, scan_quad(batch[2]));
        loaded.quads[3] = store_total(thread_index + 3u * THREADS, scan_quad(batch[3]));
    }
    @if(BATCH_8) {
        loaded.quads[4] = store_total(thread_index + 4u * THREADS, scan_quad(batch[4]));
        loaded.quads[5] = store_total(thread_index + 5u * THREADS, scan_quad(batch[5]));
        loaded.quads[6] = store_total(thread_index + 6u * THREADS, scan_quad(batch[6]));
        loaded.quads[7] = store_total(thread_index + 7u * THREADS, scan_quad(batch[7]));
    }
    return loaded;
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

fn load_tile(tile: vec3u, thread_index: u32) -> LoadedTile {
    var loaded = LoadedTile();
    // Whole tiles get a copy of the code that checks no bounds, unless it is too slow to compile.
    @if(FEW_COPIES) loaded = scan_batch(read_batch(tile, thread_index, 0u, 1u, walk::is_whole(tile)), thread_index);
    @else if walk::is_whole(tile) {
        loaded = scan_batch(read_batch(tile, thread_index, 0u, 1u, true), thread_index);
    } else {
        loaded = scan_batch(read_batch(tile, thread_index, 0u, 1u, false), thread_index);
    }
    workgroupBarrier();
    let own = fold_run(thread_index);
    let scanned = scan_workgroup(own, thread_index);
    store_run(thread_index, own, scanned);
    loaded.total = scanned.total;
    return loaded;
}

fn write_loaded(tile: vec3u, quad: u32, span: Span, prefixes: Prefixes) {
    write_after(tile, quad, span_of_run(span, quad / BATCH), in_run[spaced(quad)], prefixes);
}

fn write_tile(tile: vec3u, thread_index: u32, span: Span, loaded: LoadedTile) {
    write_loaded(tile, thread_index, span, loaded.quads[0]);
    @if(BATCH_2) write_loaded(tile, thread_index + THREADS, span, loaded.quads[1]);
    @if(BATCH_4) {
        write_loaded(tile, thread_index + 2u * THREADS, span, loaded.quads[2]);
        write_loaded(tile, thread_index + 3u * THREADS, span, loaded.quads[3]);
    }
    @if(BATCH_8) {
        write_loaded(tile, thread_index + 4u * THREADS, span, loaded.quads[4]);
        write_loaded(tile, thread_index + 5u * THREADS, span, loaded.quads[5]);
        write_loaded(tile, thread_index + 6u * THREADS, span, loaded.quads[6]);
        write_loaded(tile, thread_index + 7u * THREADS, span, loaded.quads[7]);
    }
}
