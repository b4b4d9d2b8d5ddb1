// A later pass over one channel. It moves what it needs of a tile to the tile's shortlist, unless an
// earlier pass has, and tallies that. So no thread tallies while its neighbours have nothing to.

import gpureduce::quantiles::shortlist::{entry_of, shortlist_job, shortlists, value_of};
import gpureduce::tally::job::{tally_job, tile_number};
import gpureduce::tally::table;
import gpureduce::tally::tiles::tally_batch;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

const NO_LIST = 0xffffffffu;

// How many entries threads have asked for, and where the first that did not fit would have started.
var<workgroup> asked: atomic<u32>;
var<workgroup> first_refused: atomic<u32>;

var<private> start: u32 = 0u;
var<private> is_full: bool = false;

fn need_of(quad: Quad, k: u32) -> u32 {
    let x = quad.channels[0][k];
    let is_selected = quad.inside[k] & selection::is_selected(x);
    return u32(is_selected & tallier::is_needed(selection::value(x, 0u), quad.index[k])) << k;
}

// A bit for each element.
fn needs_of(quad: Quad) -> u32 {
    return need_of(quad, 0u) | need_of(quad, 1u) | need_of(quad, 2u) | need_of(quad, 3u);
}

// These two return the next place.
fn list_element(place: u32, quad: Quad, k: u32, needs: u32) -> u32 {
    var next = place;
    if (needs & (1u << k)) != 0u {
        shortlists[place] = entry_of(selection::value(quad.channels[0][k], 0u), quad.index[k]);
        next++;
    }
    return next;
}

fn list_quad(first: u32, quad: Quad, needs: u32) -> u32 {
    var place = list_element(first, quad, 0u, needs);
    place = list_element(place, quad, 1u, needs);
    place = list_element(place, quad, 2u, needs);
    return list_element(place, quad, 3u, needs);
}

fn list_batch(batch: Batch) {
    var needs = needs_of(batch[0]);
    @if(BATCH_2) needs |= needs_of(batch[1]) << 4u;
    @if(BATCH_4) needs |= (needs_of(batch[2]) << 8u) | (needs_of(batch[3]) << 12u);
    if needs == 0u {
        return;
    }
    let first = atomicAdd(&asked, countOneBits(needs));
    if first + countOneBits(needs) > shortlist_job.room {
        atomicMin(&first_refused, first);
        is_full = true;
        return;
    }
    var place = list_quad(start + first, batch[0], needs);
    @if(BATCH_2) place = list_quad(place, batch[1], needs >> 4u);
    @if(BATCH_4) place = list_quad(list_quad(place, batch[2], needs >> 8u), batch[3], needs >> 12u);
}

// What finds no room is tallied at once.
fn take_batch(batch: Batch) {
    @if(!COLLECTS) if !is_full {
        list_batch(batch);
        if !is_full {
            return;
        }
    }
    tally_batch(batch);
}

fn take_trip(tile: vec3u, rank: u32, trip: u32) {
    @if(UNMASKED_TILES) if walk::is_whole(tile) {
        take_batch(read_batch(tile, rank, trip, tally_job.trips, true));
        return;
    }
    take_batch(read_batch(tile, rank, trip, tally_job.trips, false));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = tally_job.first_tile + workgroup;
    let number = tile_number(tile);
    start = tally_job.tiles + number * shortlist_job.room;
    var length = NO_LIST;
    if shortlist_job.are_tried != 0u {
        length = shortlists[number].low;
    }
    walk::enter(tile);
    tallier::begin(rank, 0u);
    @if(!COLLECTS) table::open(rank, 0u, tile.x + tile.y);
    if rank == 0u {
        atomicStore(&asked, 0u);
        atomicStore(&first_refused, NO_LIST);
    }
    workgroupBarrier();
    let has_list = length <= shortlist_job.room;
    if !has_list {
        // From the end, where the pass before may have left some of the source in the cache.
        for (var trip = tally_job.trips; trip > 0u; trip--) {
            take_trip(tile, rank, trip - 1u);
        }
    }
    storageBarrier();
    workgroupBarrier();
    if !has_list {
        length = min(atomicLoad(&asked), atomicLoad(&first_refused));
        @if(!COLLECTS) if rank == 0u {
            shortlists[number].low = atomicLoad(&asked);
        }
    }
    for (var place = rank; place < length; place += THREADS) {
        let entry = shortlists[start + place];
        @if(TOP) tallier::index = entry.index;
        tallier::tally(value_of(entry), 0u, true);
    }
    @if(!COLLECTS) {
        workgroupBarrier();
        table::close(rank);
    }
}
