// Like tally/tiles.wesl for one channel, but a tile that has a shortlist is not read.

import gpureduce::choosing::rivals;
import gpureduce::quantiles::shortlist;
import gpureduce::quantiles::shortlist::{shortlist_job, shortlists};
import gpureduce::tally::job::tally_job;
import gpureduce::tally::table;
import gpureduce::tally::tiles::tally_trip;
import gpureduce::walks::batch::THREADS;

// Tiles are numbered through all windows.
struct TileNumbering { steps: vec3u, first: u32 }

var<uniform> tile_numbering: TileNumbering;

// Every other pass starts where the last one ended, and so finds some of the source in the cache.
fn tally_tile(tile: vec3u, rank: u32) {
    for (var trip = 0u; trip < tally_job.trips; trip++) {
        tally_trip(tile, rank, select(trip, tally_job.trips - 1u - trip, shortlist_job.is_backwards != 0u));
    }
}

fn tally_shortlist(length: u32, rank: u32) {
    for (var place = rank; place < length; place += THREADS) {
        let entry = shortlists[shortlist::start + place];
        @if(TOP) tallier::index = entry.index;
        tallier::tally(shortlist::value_of(entry), 0u, true);
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) rank: u32,
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) grid: vec3u,
) {
    let tile = tally_job.first_tile + select(workgroup, grid - 1u - workgroup, shortlist_job.is_backwards != 0u);
    let number = tile_numbering.first + dot(tile, tile_numbering.steps);
    walk::enter(tile);
    @if(!FIRST_PASS) let listed = shortlist::open(rank, number);
    tallier::begin(rank, 0u);
    @if(!COLLECTS) table::open(rank, 0u, tile.x + tile.y);
    @if(TOP) rivals::open(rank);
    workgroupBarrier();
    @if(FIRST_PASS) {
        tally_tile(tile, rank);
        rivals::post(rank, number);
        table::close(rank);
    }
    @else {
        @if(TOP) let is_beaten = rivals::is_beaten(rank, number);
        @else let is_beaten = false;
        let has_list = listed <= shortlist_job.room;
        if has_list {
            tally_shortlist(listed, rank);
        } else if !is_beaten {
            shortlist::is_filling = true;
            tally_tile(tile, rank);
        }
        @if(!COLLECTS) {
            workgroupBarrier();
            if listed != 0u && !is_beaten {
                table::close(rank);
            }
            if rank == 0u && !has_list {
                shortlist::close(number);
            }
        }
    }
}
