// A whole reduction in one dispatch, which saves the GPU from draining between two.
//
// Each tile's workgroup posts its state. One more workgroup, the collector, starts first and folds
// the states as they arrive. Nothing promises that the others run while it waits, so its patience
// is bounded: after that it folds the missing tiles itself.
//
// Both roles go round one loop. So the shader has one copy of each fold, which halves the time to
// compile it, and a tile gives the same bits whoever folds it.

import gpureduce::fold::collect::{NONE, collect_share};
import gpureduce::fold::mailbox::{begin_run, end_run};
import gpureduce::fold::output::write_results;
import gpureduce::fold::state::State;
import gpureduce::fold::tile::{fold_job, fold_share_of, slot_of};
import gpureduce::fold::workgroup::{THREADS, Thread, fold_workgroup};

var<workgroup> first_late_slot: atomic<u32>;

fn collect(rank: u32) -> State {
    if rank == 0u {
        atomicStore(&first_late_slot, NONE);
    }
    workgroupBarrier();
    let share = collect_share(rank, fold_job.slots);
    if share.late_slot != NONE {
        atomicMin(&first_late_slot, share.late_slot);
    }
    return share.state;
}

// Only the tiles of this dispatch can be late.
fn tile_in(slot: u32) -> vec3u {
    return (slot - fold_job.first_slot) / fold_job.slot_strides % fold_job.tiles;
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread, @builtin(workgroup_id) workgroup: vec3u) {
    let is_collector = any(workgroup < fold_job.collector_slice);
    if is_collector & any(workgroup != vec3u()) {
        return;
    }
    var tile = fold_job.first_tile + workgroup - fold_job.collector_slice;
    let own_slot = select(slot_of(tile), fold_job.slots, is_collector);
    if is_collector | (thread.rank == 0u) {
        begin_run(own_slot);
    }
    if is_collector {
        storageBarrier();
    }

    var collecting = is_collector;
    loop {
        var own = State();
        if collecting {
            own = collect(thread.rank);
        } else {
            own = fold_share_of(tile, thread.rank);
        }
        let total = fold_workgroup(own, thread);
        if collecting {
            // If a state was late, a later round writes over this.
            if thread.rank == 0u {
                write_results(0u, total);
            }
            let late_slot = workgroupUniformLoad(&first_late_slot);
            if late_slot == NONE {
                break;
            }
            tile = tile_in(late_slot);
        } else {
            if thread.rank == 0u {
                state_words::send(slot_of(tile), total);
            }
            if !is_collector {
                break;
            }
            storageBarrier();
        }
        collecting = !collecting;
    }
    if thread.rank == 0u {
        end_run(own_slot);
    }
}
