// Folds each tile of each region to a state. With MERGING it folds the states of each region's tiles, in
// order. Each tile, or with MERGING each region, is a line of reduce/lanes.wesl, and so is read by several
// threads.

import gpureduce::fold::cascade;
import gpureduce::fold::earlier_states::read_state;
import gpureduce::fold::state::{State, empty_state};
import gpureduce::outputs::slots::put;
import gpureduce::reduce::lanes::{WORKGROUP, fold_lanes, own_lane_of};
import gpureduce::reduce::assignment::lines_job;
import gpureduce::regions::table::{number_in_grid, regions};

struct RegionFoldJob { planes: u32 }

var<uniform> region_fold_job: RegionFoldJob;

@if(MERGING)
fn fold_lane(region: u32, plane: u32, lane: u32) -> State {
    let own = regions[region];
    let each = (own.tiles - 1u) / lines_job.lanes + 1u;
    var states = cascade::empty_cascade();
    for (var nth = lane * each; nth < min(lane * each + each, own.tiles); nth++) {
        states = cascade::append(states, read_state((own.first_tile + nth) * region_fold_job.planes + plane, true));
    }
    return cascade::total(states);
}

@else
fn fold_lane(number: u32, plane: u32, lane: u32) -> State {
    let tile = vec3(number, plane, 0u);
    walk::enter(tile);
    walk::keep_lane(lane, lines_job.lanes);
    return gpureduce::fold::thread::fold_block(tile, 0u, walk::iterations());
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let own_lane = own_lane_of(thread_index, number_in_grid(id));
    var state = empty_state();
    if own_lane.is_active {
        state = fold_lane(own_lane.line, id.y, own_lane.lane);
    }
    state = fold_lanes(state, thread_index, own_lane);
    if own_lane.is_active && own_lane.lane == 0u {
        put(own_lane.line * region_fold_job.planes + id.y, state);
    }
}
