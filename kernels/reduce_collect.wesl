// A whole reduction in one dispatch, which saves the GPU from draining between two.
//
// Each tile's workgroup posts its state. One more workgroup, the collector, folds them as they
// arrive. Nothing promises that the others run while it waits, so its patience is bounded: after
// that it folds the missing tiles itself, to the same bits.

import gpureduce::fold::collect::{NONE, collect_share};
import gpureduce::fold::mailbox::{begin_run, end_run};
import gpureduce::fold::output::write_results;
import gpureduce::fold::tile::{fold_job, fold_tile, slot_of};
import gpureduce::fold::workgroup::{THREADS, Thread, fold_workgroup};

var<workgroup> first_late_slot: atomic<u32>;

fn post_tile(tile: vec3u, thread: Thread) {
    let state = fold_tile(tile, thread);
    if thread.rank == 0u {
        state_words::send(slot_of(tile), state);
    }
}

// Only tiles of this dispatch can be late.
fn tile_in(slot: u32) -> vec3u {
    return (slot - fold_job.first_slot) / fold_job.slot_strides % fold_job.tiles;
}

// Writes the result, and returns NONE if it is final, else a slot that is missing from it.
fn try_to_finish(thread: Thread) -> u32 {
    if thread.rank == 0u {
        atomicStore(&first_late_slot, NONE);
    }
    workgroupBarrier();
    let share = collect_share(thread.rank);
    if share.late_slot != NONE {
        atomicMin(&first_late_slot, share.late_slot);
    }
    let total = fold_workgroup(share.state, thread);
    if thread.rank == 0u && atomicLoad(&first_late_slot) == NONE {
        write_results(0u, total);
    }
    return workgroupUniformLoad(&first_late_slot);
}

fn collect(thread: Thread) {
    loop {
        let late_slot = try_to_finish(thread);
        if late_slot == NONE {
            break;
        }
        post_tile(tile_in(late_slot), thread);
        storageBarrier();
    }
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread, @builtin(workgroup_id) workgroup: vec3u) {
    let place = fold_job.first_tile + workgroup;
    let is_tile = all(place < fold_job.tiles);
    if !is_tile && any(place != fold_job.collector) {
        return;
    }
    let own_slot = select(fold_job.slots, slot_of(place), is_tile);
    begin_run(own_slot);
    if is_tile {
        post_tile(place, thread);
    } else {
        collect(thread);
    }
    if thread.rank == 0u {
        end_run(own_slot);
    }
}
