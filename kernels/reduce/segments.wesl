// A result for each *segment*: the elements between two offsets. Threads are seated as in
// reduce/share.wesl, with a line for each segment, or for each of its planes.
//
// No segment takes long, however long it is. Earlier dispatches of this kernel leave the *totals* of
// all small blocks of the source, and of all large ones. A segment then is a few elements at each
// end, a few small blocks inside those, and large blocks in the middle.

import gpureduce::fold::cascade;
import gpureduce::fold::lift::fold_quad;
import gpureduce::fold::state::{State, empty_state};
import gpureduce::inputs::spots::along_line;
import gpureduce::outputs::slots::put;
import gpureduce::reduce::lanes::{WORKGROUP, fold_lanes, seat_of};
import gpureduce::reduce::share::lines_job;
import gpureduce::reduce::totals::reads_large;

const SMALL_BLOCK: u32 = constants::SMALL_BLOCK;
const LARGE_BLOCK: u32 = constants::LARGE_BLOCK;

struct SegmentsJob {
    // Where the window starts in the source, and its length, in elements.
    start: u32,
    length: u32,
    // An offset counts rows of this many elements.
    row_length: u32,
    lines: u32,
    // Unless it is 0, each segment has this many elements, and the offsets are not read.
    block: u32,
    // How many sizes of block have their totals already: 0, 1 or 2.
    levels: u32,
}

var<uniform> segments_job: SegmentsJob;

// A segment's start and end in the window. They are clamped to it, whatever the offsets hold.
fn ends_of(segment: u32) -> vec2u {
    let job = segments_job;
    var ends = vec2(segment, segment + 1u) * job.block;
    if job.block == 0u {
        offsets::enter(0u);
        let given = offsets::fetch(along_line(segment + vec4(0u, 1u, 1u, 1u)), false)[0];
        let rows = vec2(offset::of_element(given[0]), offset::of_element(given[1]));
        let most_rows = (job.start + job.length + job.row_length - 1u) / job.row_length;
        ends = max(min(rows, vec2(most_rows)) * job.row_length, vec2(job.start)) - job.start;
    }
    return min(vec2(ends.x, max(ends.x, ends.y)), vec2(job.length));
}

// The part of a range that whole blocks cover. If there is none, it is empty, at the range's end.
fn in_blocks(ends: vec2u, block: u32, has_totals: bool) -> vec2u {
    let inner = vec2(ends.x + block - 1u, ends.y) / block * block;
    return select(vec2(ends.y), inner, has_totals & (inner.x < inner.y));
}

// Folds one lane's share of a segment. An operator whose order matters has one lane.
fn fold_segment(segment: u32, line: u32, lane: u32) -> State {
    let ends = ends_of(segment);
    let small = in_blocks(ends, SMALL_BLOCK, segments_job.levels > 0u);
    let large = in_blocks(small, LARGE_BLOCK, segments_job.levels > 1u);
    var states = cascade::empty_cascade();
    var stops = vec4(small.x, large, small.y);
    var start = ends.x;
    // Five pieces, in order: elements, small blocks, large blocks, small blocks and elements.
    for (var piece = 0u; (piece < 5u) & (start < ends.y); piece++) {
        let stop = stops.x;
        reads_large = piece == 2u;
        let is_elements = piece % 4u == 0u;
        let unit = select(select(SMALL_BLOCK, LARGE_BLOCK, reads_large), 4u, is_elements);
        for (var nth = start / unit + lane; (nth * unit < stop) & (start < stop); nth += lines_job.lanes) {
            var state = State();
            if is_elements {
                let tile = vec3(nth, line, 0u);
                var quad = walk::read_quad(tile, 0u, walk::is_whole(tile));
                let at = 4u * nth + vec4(0u, 1u, 2u, 3u);
                quad.inside &= (at >= vec4(start)) & (at < vec4(stop));
                state = fold_quad(quad);
            } else {
                state = total_words::read(nth * segments_job.lines + line);
            }
            states = cascade::append(states, state);
        }
        start = stop;
        stops = vec4(stops.yzw, ends.y);
    }
    return cascade::total(states);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) id: vec3u) {
    let seat = seat_of(rank, lines_job.first_workgroup.x + id.x);
    let line = seat.line % segments_job.lines;
    walk::enter(vec3(0u, line, 0u));
    var state = empty_state();
    if seat.works {
        state = fold_segment(seat.line / segments_job.lines, line, seat.lane);
    }
    state = fold_lanes(state, rank, seat);
    if seat.works && seat.lane == 0u {
        put(seat.line, state);
    }
}
