// Writes the scan of each tile. Without SINGLE_PASS, scan/totals.wesl has posted the tiles' totals already.
//
// With SINGLE_PASS this is the whole scan: each workgroup posts its tile's total, and waits for the earlier
// totals. Nothing promises that the other workgroups run meanwhile, so patience is bounded. After that a
// workgroup totals the missing tiles itself, in the very same code and so to the same bits.

import gpureduce::fold::tile_states::{begin_run, end_run};
import gpureduce::fold::state::State;
import gpureduce::scan::job::{may_return, scan_job, slot_of_tile};
import gpureduce::scan::initial::starting_from_initial;
import gpureduce::scan::look_back::{forget_late, look_back};
import gpureduce::scan::tree::{NONE, Node, gather, post, line, slot_of, span_of};
import gpureduce::scan::workgroup::THREADS;

fn scan_after_totals(place: vec3u, own: u32, thread_index: u32) {
    let loaded = tile::load_tile(place, thread_index);
    let before = gather(Node(0u, own), thread_index).state;
    tile::write_tile(place, thread_index, starting_from_initial(place.y, span_of(own, before, loaded.total)), loaded);
}

fn scan_in_one_pass(place: vec3u, own: u32, thread_index: u32) {
    begin_run(slot_of(Node(0u, own)));
    forget_late(thread_index);
    var current = own;
    loop {
        // Only tiles of this chunk can be late.
        let loaded = tile::load_tile(vec3(current - scan_job.first_slot, place.yz), thread_index);
        post(Node(0u, current), loaded.total, thread_index);
        var before = State();
        let late_tile = look_back(current, own, thread_index, &before);
        if late_tile == NONE && current == own {
            tile::write_tile(place, thread_index, starting_from_initial(place.y, span_of(own, before, loaded.total)), loaded);
            break;
        }
        current = min(late_tile, own);
    }
    if thread_index == 0u {
        end_run(slot_of(Node(0u, own)));
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let place = scan_job.first_tile + workgroup;
    line = place.y;
    walk::enter(place);
    @if(ENDS_EARLY) if may_return(place, thread_index) {
        return;
    }
    @if(LINES) outputs::enter(place.y);
    @if(SINGLE_PASS) scan_in_one_pass(place, slot_of_tile(place), thread_index);
    @else scan_after_totals(place, slot_of_tile(place), thread_index);
}
