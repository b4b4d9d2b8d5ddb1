// One layer of a reduction with many results: a state for each tile of each line. See assignment.wesl.
// Further layers, whose source is those states, bring each line down to its result.

import gpureduce::fold::state::empty_state;
import gpureduce::fold::thread::fold_block;
import gpureduce::outputs::slots::put;
import gpureduce::reduce::lanes::{WORKGROUP, fold_lanes, own_lane_of};
import gpureduce::reduce::assignment::{lines_job, block_of};

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let workgroup = lines_job.first_workgroup + id.xy;
    let tile = workgroup.y;
    let own_lane = own_lane_of(thread_index, workgroup.x);
    var state = empty_state();
    if own_lane.is_active {
        let block = block_of(tile, own_lane.line, own_lane.lane);
        walk::enter(block);
        state = fold_block(block, 0u, lines_job.iterations);
    }
    state = fold_lanes(state, thread_index, own_lane);
    if own_lane.is_active && own_lane.lane == 0u {
        // Each tile has a row of slots.
        put(tile * lines_job.lines + own_lane.line, state);
    }
}
