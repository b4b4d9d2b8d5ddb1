// A state, or a finished result, for each tile of the source.

import gpureduce::outputs::slots::write_results;
import gpureduce::fold::tile::{fold_job, fold_tile, slot_of};
import gpureduce::fold::workgroup::{THREADS, Thread, Workgroup};

@compute @workgroup_size(THREADS)
fn main(thread: Thread, workgroup: Workgroup) {
    let tile = fold_job.first_tile + workgroup.id;
    let state = fold_tile(tile, thread, workgroup);
    if thread.index != 0u {
        return;
    }
    if fold_job.finishes != 0u {
        write_results(slot_of(tile), state);
    } else {
        state_words::write_partial(slot_of(tile), state);
    }
}
