// Selects from a tile of any length, as the package `tile` of scan/tiles.wesl.
// Each thread has a block of consecutive quads, and reads it twice.

import gpureduce::select::items::{item_of, marks_of, state_of, write_count, write_item};
import gpureduce::fold::state::{State, combine_states};
import gpureduce::scan::job::scan_job;
import gpureduce::scan::span::Span;
import gpureduce::scan::workgroup::{Scanned, scan_workgroup};
import gpureduce::walks::quad::Quad;

alias LoadedTile = Scanned;

// The mark of each element of a quad.
const BITS = vec4(1u, 2u, 4u, 8u);

fn load_tile(tile: vec3u, thread_index: u32) -> LoadedTile {
    var count = State();
    for (var nth = thread_index * scan_job.iterations; nth < (thread_index + 1u) * scan_job.iterations; nth++) {
        count = combine_states(count, state_of(marks_of(walk::read_quad(tile, nth, walk::is_whole(tile)), BITS)));
    }
    return scan_workgroup(count, thread_index);
}

// Returns the next place.
fn put_item(place: u32, quad: Quad, k: u32, marks: u32) -> u32 {
    let mark = (marks >> k) & 1u;
    if mark != 0u {
        write_item(place, item_of(quad, k));
    }
    return place + mark;
}

fn write_tile(tile: vec3u, thread_index: u32, span: Span, loaded: LoadedTile) {
    let carry = span.start;
    var place = carry[0] + loaded.before[0];
    for (var nth = thread_index * scan_job.iterations; nth < (thread_index + 1u) * scan_job.iterations; nth++) {
        let quad = walk::read_quad(tile, nth, walk::is_whole(tile));
        let marks = marks_of(quad, BITS);
        place = put_item(place, quad, 0u, marks);
        place = put_item(place, quad, 1u, marks);
        place = put_item(place, quad, 2u, marks);
        place = put_item(place, quad, 3u, marks);
    }
    write_count(tile, thread_index, carry[0] + loaded.total[0]);
}
