// A whole reduction in one dispatch, which saves the GPU from draining between two dispatches.
//
// Each tile's workgroup sends its state. The first workgroup then stays on as the *collector*, and folds the
// states as they arrive. Nothing promises that the other workgroups run while the collector waits, so its
// patience is bounded: after that it folds the missing tiles itself.
//
// Both roles go round one loop. So the shader has one copy of each fold, which halves the time to compile it,
// and a tile gives the same bits whichever workgroup folds it.

import gpureduce::fold::collector::{
    NONE, begin_collecting, collect_own_slots, first_late_slot, is_complete, spare_of,
};
import gpureduce::fold::tile_states::prepare;
import gpureduce::outputs::slots::write_results;
import gpureduce::fold::state::State;
import gpureduce::fold::tile::{fold_job, fold_own_block, slot_of, tile_in};
import gpureduce::fold::workgroup::{THREADS, Thread, Workgroup, fold_workgroup};

@compute @workgroup_size(THREADS)
fn main(thread: Thread, workgroup: Workgroup) {
    let is_collector = (fold_job.finishes != 0u) & all(workgroup.id == vec3u());
    var tile = fold_job.first_tile + workgroup.id;
    var slot = slot_of(tile);
    if is_collector & (thread.index == 0u) {
        begin_collecting(slot);
    }

    var collecting = false;
    // The collector has itself folded the late tiles before this slot.
    var rescued_end = 0u;
    loop {
        var own = State();
        if collecting {
            own = collect_own_slots(thread.index, rescued_end);
        } else {
            if thread.index == 0u {
                prepare(slot);
            }
            own = fold_own_block(tile, thread.index);
        }
        let total = fold_workgroup(own, thread, workgroup);
        if collecting {
            if (thread.index == 0u) & is_complete() {
                write_results(0u, total);
            }
            let late_slot = first_late_slot(thread.index);
            if late_slot == NONE {
                return;
            }
            tile = tile_in(late_slot);
            slot = spare_of(late_slot);
            rescued_end = late_slot + 1u;
        } else {
            if thread.index == 0u {
                state_words::send(slot, total);
            }
            if !is_collector {
                return;
            }
            // The next fold reuses the same workgroup memory.
            workgroupBarrier();
            // A spare is read without a check of its tags, so it must have landed.
            if rescued_end != 0u {
                storageBarrier();
            }
        }
        collecting = !collecting;
    }
}
