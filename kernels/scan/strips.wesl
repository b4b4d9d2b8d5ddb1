// Scans lines with a thread for each *block* of 16 elements. That suits short lines, and lines that lie side
// by side, where neighbouring threads take neighbouring lines.
//
// With TOTALS it only writes each block's total. Another kernel scans the totals, and a second dispatch of
// this kernel then starts each block from the scanned total before it.
//
// With QUAD_EACH, four threads scan the same block and write a quad each, so that their stores are
// neighbours.

import gpureduce::fold::state::{combine_states, empty_state};
import gpureduce::grid::workgroup_number;
import gpureduce::scan::initial::starting_from_initial;
import gpureduce::scan::output::write_after;
import gpureduce::scan::quad::{Prefixes, scan_quad};
import gpureduce::scan::span::Span;

struct StripsJob { lines: u32, blocks: u32, side_by_side: u32 }

var<uniform> strips_job: StripsJob;

fn read_block(tile: vec3u, whole: bool) -> array<Prefixes, 4> {
    let quads = array(walk::read_quad(tile, 0u, whole), walk::read_quad(tile, 1u, whole), walk::read_quad(tile, 2u, whole), walk::read_quad(tile, 3u, whole));
    return array(scan_quad(quads[0]), scan_quad(quads[1]), scan_quad(quads[2]), scan_quad(quads[3]));
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    // The totals are laid out as the threads are.
    let thread = workgroup_number(id) * constants::THREADS + thread_index;
    if thread >= length::value() {
        return;
    }
    @if(QUAD_EACH) let slot = thread / 4u;
    @else let slot = thread;
    let side_by_side = strips_job.side_by_side != 0u;
    let inner = select(strips_job.blocks, strips_job.lines, side_by_side);
    let tile = select(vec3(slot % inner, slot / inner, 0u), vec3(slot / inner, slot % inner, 0u), side_by_side);
    walk::enter(tile);
    var quads = array<Prefixes, 4>();
    @if(UNMASKED_TILES) if walk::is_whole(tile) {
        quads = read_block(tile, true);
    } else {
        quads = read_block(tile, false);
    }
    @else quads = read_block(tile, false);
    let two = combine_states(quads[0][3], quads[1][3]);
    let three = combine_states(two, quads[2][3]);
    let whole = combine_states(three, quads[3][3]);
    @if(TOTALS) total_words::write(slot, whole);
    @else {
        var span = Span(empty_state(), whole, whole);
        if tile.x > 0u {
            span.start = total_words::read(slot - select(1u, strips_job.lines, side_by_side));
            @if(CAPPED) span.end = total_words::read(slot);
        }
        span = starting_from_initial(tile.y, span);
        outputs::enter(tile.y);
        @if(QUAD_EACH) {
            var before = empty_state();
            var own = quads[0];
            if thread % 4u == 1u { before = quads[0][3]; own = quads[1]; }
            if thread % 4u == 2u { before = two; own = quads[2]; }
            if thread % 4u == 3u { before = three; own = quads[3]; }
            write_after(tile, thread % 4u, span, before, own);
        }
        @else {
            write_after(tile, 0u, span, empty_state(), quads[0]);
            write_after(tile, 1u, span, quads[0][3], quads[1]);
            write_after(tile, 2u, span, two, quads[2]);
            write_after(tile, 3u, span, three, quads[3]);
        }
    }
}
