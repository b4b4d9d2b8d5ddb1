// One layer of a reduction with many results: a state for each tile of each line. See share.wesl.
// Further layers, whose source is those states, bring each line down to its result.

import gpureduce::fold::state::empty_state;
import gpureduce::fold::thread::fold_block;
import gpureduce::outputs::slots::put;
import gpureduce::reduce::lanes::{WORKGROUP, fold_lanes, own_lane_of};
import gpureduce::reduce::share::{lines_job, share_of};

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let workgroup = lines_job.first_workgroup + id.xy;
    let tile = workgroup.y;
    let own_lane = own_lane_of(thread_index, workgroup.x);
    var state = empty_state();
    if own_lane.works {
        let share = share_of(tile, own_lane.line, own_lane.lane);
        walk::enter(share);
        state = fold_block(share, 0u, lines_job.iterations);
    }
    state = fold_lanes(state, thread_index, own_lane);
    if own_lane.works && own_lane.lane == 0u {
        // Each tile has a row of slots.
        put(tile * lines_job.lines + own_lane.line, state);
    }
}
