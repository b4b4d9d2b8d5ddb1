// Seats a workgroup's threads on their lines, and folds the lanes of each. See share.wesl.

import gpureduce::fold::state::{State, combine_four, combine_states, empty_state};
import gpureduce::reduce::share::lines_job;

const WORKGROUP: u32 = constants::WORKGROUP;

var<workgroup> lane_states: array<State, WORKGROUP>;

struct Seat {
    line: u32,
    lane: u32,
    // The ranks from one lane of a line to the next.
    lane_pitch: u32,
    // False for the threads that are left over.
    works: bool,
}

fn seat_of(rank: u32, workgroup: u32) -> Seat {
    let lanes = lines_job.lanes;
    let lines = lines_job.lines_per_workgroup;
    let adjoin = lines_job.lanes_adjoin != 0u;
    let inner = select(lines, lanes, adjoin);
    let outer = rank / inner;
    let nth = select(vec2(rank - outer * inner, outer), vec2(outer, rank - outer * inner), adjoin);
    let line = workgroup * lines + nth.x;
    return Seat(line, nth.y, select(lines, 1u, adjoin), rank < lanes * lines && line < lines_job.lines);
}

fn later_lane(rank: u32, seat: Seat, distance: u32) -> State {
    if seat.lane + distance >= lines_job.lanes {
        return empty_state();
    }
    return lane_states[rank + distance * seat.lane_pitch];
}

// Every thread must call this. Lane 0 holds its line's result. Neighbours combine, in order.
fn fold_lanes(own: State, rank: u32, seat: Seat) -> State {
    var state = own;
    for (var span = 1u; span < lines_job.lanes; span *= 4u) {
        // Only the lanes that drop out write, each once, so one barrier a level is enough.
        let stays = (seat.lane & (4u * span - 1u)) == 0u;
        if !stays && (seat.lane & (span - 1u)) == 0u {
            lane_states[rank] = state;
        }
        workgroupBarrier();
        if stays && seat.works {
            @if(TREE_LOOPS) for (var nth = 1u; nth < 4u; nth++) {
                state = combine_states(state, later_lane(rank, seat, nth * span));
            }
            @else state = combine_four(
                state,
                later_lane(rank, seat, span),
                later_lane(rank, seat, 2u * span),
                later_lane(rank, seat, 3u * span),
            );
        }
    }
    return state;
}
