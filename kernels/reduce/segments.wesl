// A result for each *segment*: the elements between two offsets. Each plane of each segment is a line of
// reduce/lanes.wesl, and so is read by one or more threads, its lanes.
//
// No segment takes long, however long it is. Earlier dispatches of this kernel leave the *totals* of all
// blocks of the source, at up to three levels of size. A segment then is a few elements at each end, a few
// small blocks next to the ends, and larger blocks towards the middle.
//
// With RUNS, each "element" here is a run of elements with one key (reduce/runs.wesl), and runs are sorted by
// key.

import gpureduce::fold::cascade;
import gpureduce::fold::lift::fold_quad;
import gpureduce::fold::state::{State, empty_state};
import gpureduce::grid::workgroup_number;
import gpureduce::inputs::coordinates::along_line;
import gpureduce::outputs::slots::put;
import gpureduce::reduce::lanes::{WORKGROUP, fold_lanes, own_lane_of};
import gpureduce::reduce::assignment::lines_job;

struct SegmentsJob {
    // For each level, from 1: the elements of a block, and the slot of its first total.
    block_sizes: vec4u,
    first_totals: vec4u,
    // Where the chunk starts in the source, and its length, in elements.
    start: u32,
    length: u32,
    // An offset counts rows of this many elements.
    row_length: u32,
    planes: u32,
    segments: u32,
    // How many levels have their totals already.
    levels: u32,
    // Whether this dispatch makes the totals of the next level, and not the results.
    makes_totals: u32,
}

var<uniform> segments_job: SegmentsJob;

fn offsets_around(segment: u32) -> vec2u {
    offsets::enter(0u);
    let given = offsets::fetch(along_line(min(segment + vec4(0u, 1u, 1u, 1u), vec4(segments_job.segments))), false)[0];
    return vec2(offsets_number::of_element(given[0]), offsets_number::of_element(given[1]));
}

// A segment's start and end in the chunk. They are clamped to it, whatever the offsets hold.
fn ends_of(segment: u32) -> vec2u {
    let job = segments_job;
    var ends = vec2(segment, segment + 1u) * segments_job.block_sizes[(job.levels + 1u) % 4u];
    if job.makes_totals == 0u {
        let most_rows = (job.start + job.length + job.row_length - 1u) / job.row_length;
        ends = max(min(offsets_around(segment), vec2(most_rows)) * job.row_length, vec2(job.start)) - job.start;
    } else {
        @if(RUNS) ends = min(ends, offsets_around(job.segments));
    }
    return min(vec2(ends.x, max(ends.x, ends.y)), vec2(job.length));
}

// What one load brings: a run, or the part of a quad that lies from `start` to `stop`.
fn fold_elements(nth: u32, plane: u32, start: u32, stop: u32) -> State {
    @if(RUNS) return gpureduce::reduce::runs::fold_run(nth, plane);
    @else {
        let tile = vec3(nth, plane, 0u);
        var quad = walk::read_quad(tile, 0u, walk::is_whole(tile));
        let at = 4u * nth + vec4(0u, 1u, 2u, 3u);
        quad.inside &= (at >= vec4(start)) & (at < vec4(stop));
        return fold_quad(quad);
    }
}

// Folds one lane's part of a segment. An operator whose order matters has one lane.
fn fold_segment(segment: u32, plane: u32, lane: u32) -> State {
    let ends = ends_of(segment);
    let levels = segments_job.levels;
    var states = cascade::empty_cascade();
    var start = ends.x;
    // The pieces go up through the levels, and down again.
    for (var piece = 0u; (piece <= 2u * levels) & (start < ends.y); piece++) {
        let level = min(piece, 2u * levels - piece);
        let size = segments_job.block_sizes[level];
        var stop = max(ends.y & ~(size - 1u), start);
        if piece < levels {
            let larger = segments_job.block_sizes[level + 1u];
            let boundary = (start + larger - 1u) & ~(larger - 1u);
            stop = select(stop, boundary, boundary + larger <= ends.y);
        }
        @if(RUNS) let shift = firstTrailingBit(size);
        @else let shift = max(firstTrailingBit(size), 2u);
        for (var nth = (start >> shift) + lane; ((nth << shift) < stop) & (start < stop); nth += lines_job.lanes) {
            var state = State();
            if level == 0u {
                state = fold_elements(nth, plane, start, stop);
            } else {
                state = total_words::read(segments_job.first_totals[level] + nth * segments_job.planes + plane);
            }
            states = cascade::append(states, state);
        }
        start = stop;
    }
    return cascade::total(states);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let own_lane = own_lane_of(thread_index, lines_job.first_workgroup.x + workgroup_number(id));
    let plane = own_lane.line % segments_job.planes;
    walk::enter(vec3(0u, plane, 0u));
    var state = empty_state();
    if own_lane.is_active {
        state = fold_segment(own_lane.line / segments_job.planes, plane, own_lane.lane);
    }
    state = fold_lanes(state, thread_index, own_lane);
    if own_lane.is_active && own_lane.lane == 0u {
        if segments_job.makes_totals != 0u {
            total_words::write(segments_job.first_totals[(segments_job.levels + 1u) % 4u] + own_lane.line, state);
        } else {
            put(own_lane.line, state);
        }
    }
}
