// Gives each thread its line and its lane, and folds the lanes of each line. A *line* is the elements that go
// into one result, and its *lanes* are the threads that read it.

import gpureduce::fold::state::{State, combine_four, combine_states, empty_state};
import gpureduce::reduce::assignment::lines_job;

const WORKGROUP: u32 = constants::WORKGROUP;

var<workgroup> lane_states: array<State, WORKGROUP>;

struct OwnLane {
    line: u32,
    lane: u32,
    // What to add to a thread's index to get the next lane of the same line.
    lane_pitch: u32,
    // False for the threads that are left over.
    is_active: bool,
}

fn own_lane_of(thread_index: u32, workgroup: u32) -> OwnLane {
    let lanes = lines_job.lanes;
    let lines = lines_job.lines_per_workgroup;
    let adjoin = lines_job.lanes_adjoin != 0u;
    let inner = select(lines, lanes, adjoin);
    let outer = thread_index / inner;
    let nth = select(vec2(thread_index - outer * inner, outer), vec2(outer, thread_index - outer * inner), adjoin);
    let line = workgroup * lines + nth.x;
    return OwnLane(line, nth.y, select(lines, 1u, adjoin), thread_index < lanes * lines && line < lines_job.lines);
}

fn later_lane(thread_index: u32, own_lane: OwnLane, distance: u32) -> State {
    if own_lane.lane + distance >= lines_job.lanes {
        return empty_state();
    }
    return lane_states[thread_index + distance * own_lane.lane_pitch];
}

// Every thread must call this. Lane 0 holds its line's result. Neighbours combine, in order.
fn fold_lanes(own: State, thread_index: u32, own_lane: OwnLane) -> State {
    var state = own;
    for (var span = 1u; span < lines_job.lanes; span *= 4u) {
        // Only the lanes that drop out write, each once, so one barrier a level is enough.
        let stays = (own_lane.lane & (4u * span - 1u)) == 0u;
        if !stays && (own_lane.lane & (span - 1u)) == 0u {
            lane_states[thread_index] = state;
        }
        workgroupBarrier();
        if stays && own_lane.is_active {
            @if(TREE_LOOPS) for (var nth = 1u; nth < 4u; nth++) {
                state = combine_states(state, later_lane(thread_index, own_lane, nth * span));
            }
            @else state = combine_four(
                state,
                later_lane(thread_index, own_lane, span),
                later_lane(thread_index, own_lane, 2u * span),
                later_lane(thread_index, own_lane, 3u * span),
            );
        }
    }
    return state;
}
