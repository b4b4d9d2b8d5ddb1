// One layer of a reduction with many results: a state for each tile of each line. See share.wesl.
// Further layers, whose source is those states, bring each line down to its result.

import gpureduce::fold::state::empty_state;
import gpureduce::fold::thread::fold_block;
import gpureduce::outputs::slots::put;
import gpureduce::reduce::lanes::{WORKGROUP, fold_lanes, seat_of};
import gpureduce::reduce::share::{lines_job, share_of};

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) id: vec3u) {
    let workgroup = lines_job.first_workgroup + id.xy;
    let tile = workgroup.y;
    let seat = seat_of(rank, workgroup.x);
    var state = empty_state();
    if seat.works {
        let share = share_of(tile, seat.line, seat.lane);
        walk::enter(share);
        state = fold_block(share, 0u, lines_job.trips);
    }
    state = fold_lanes(state, rank, seat);
    if seat.works && seat.lane == 0u {
        // Each tile has a row of slots.
        put(tile * lines_job.lines + seat.line, state);
    }
}
