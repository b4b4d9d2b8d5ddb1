// Like tally/tiles.wesl for one channel, but each thread leaves a *note* of one word about its
// elements. In the next pass it reads them again only if the note says that one may be needed.

import gpureduce::quantiles::goals::select_job;
import gpureduce::tally::job::{tally_job, tile_number};
import gpureduce::tally::table;
import gpureduce::tally::tiles::tally_trip;
import gpureduce::walks::batch::THREADS;

var<storage, read_write> thread_notes: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = tally_job.first_tile + workgroup;
    let thread = tile_number(tile) * THREADS + rank;
    var note = 0u;
    if select_job.has_notes != 0u {
        note = thread_notes[thread];
    }
    walk::enter(tile);
    tallier::begin(rank, 0u);
    @if(!COLLECTS) table::open(rank, 0u, tile.x + tile.y);
    workgroupBarrier();
    if select_job.has_notes == 0u || tallier::may_need(note) {
        for (var trip = 0u; trip < tally_job.trips; trip++) {
            tally_trip(tile, rank, select(trip, tally_job.trips - 1u - trip, select_job.back != 0u));
        }
    }
    @if(FIRST_PASS || !TOP) thread_notes[thread] = tallier::note;
    @if(!COLLECTS) {
        workgroupBarrier();
        table::close(rank);
    }
}
