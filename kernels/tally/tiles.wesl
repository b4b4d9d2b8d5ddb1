// Tallies the selected elements of each tile of a source. The package `tallier` says where:
//
//   fn begin(rank: u32, line: u32)                  called by every thread, before a barrier
//   fn is_usual() -> bool                           whether `tally` may leave out its rare cases
//   fn tally(x: Value, channel: u32, usual: bool)   for every selected element
//
// A channel counts from the workgroup's line. With GROUPED it counts through the whole table.
// With TOP, the tallier also has a private variable `index`, which is set to each element's index.

import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::{CHANNELS, Four, Quad};
import gpureduce::tally::job::tally_job;
import gpureduce::tally::table;

var<private> own_line: u32 = 0u;

fn tally_element(x: source::Element, index: u32, inside: bool, channel: u32, usual: bool) {
    @if(TOP) tallier::index = index;
    if inside && selection::is_selected(x) {
        @if(WEIGHTED) gpureduce::weight::weight = selection::weight(x);
        @if(GROUPED) {
            let group = selection::label(x);
            if group < tally_job.groups {
                let in_table = (group * tally_job.lines + own_line) * CHANNELS + channel;
                tallier::tally(selection::value(x, channel), in_table, usual);
            }
        }
        @else tallier::tally(selection::value(x, channel), channel, usual);
    }
}

fn tally_channel(x: Four, index: vec4u, inside: vec4<bool>, channel: u32, usual: bool) {
    tally_element(x[0], index[0], inside[0], channel, usual);
    tally_element(x[1], index[1], inside[1], channel, usual);
    tally_element(x[2], index[2], inside[2], channel, usual);
    tally_element(x[3], index[3], inside[3], channel, usual);
}

fn tally_quad(quad: Quad, usual: bool) {
    tally_channel(quad.channels[0], quad.index, quad.inside, 0u, usual);
    @if(CHANNELS_2) tally_channel(quad.channels[1 % source::CHANNELS], quad.index, quad.inside, 1u, usual);
    @if(CHANNELS_3) tally_channel(quad.channels[2 % source::CHANNELS], quad.index, quad.inside, 2u, usual);
    @if(CHANNELS_4) tally_channel(quad.channels[3 % source::CHANNELS], quad.index, quad.inside, 3u, usual);
}

// A batch has at most four quads here.
fn tally_batch(batch: Batch) {
    tally_quad(batch[0], true);
    @if(BATCH_2) tally_quad(batch[1], true);
    @if(BATCH_4) {
        tally_quad(batch[2], true);
        tally_quad(batch[3], true);
    }
}

// With UNMASKED_TILES, whole tiles get a copy of the code in which every mask is a constant.
fn tally_trip(tile: vec3u, rank: u32, trip: u32) {
    @if(UNMASKED_TILES) if walk::is_whole(tile) {
        tally_batch(read_batch(tile, rank, trip, tally_job.trips, true));
        return;
    }
    tally_batch(read_batch(tile, rank, trip, tally_job.trips, false));
}

fn trips_in(tile: vec3u) -> u32 {
    @if(COUNTED) return select(tally_job.trips, 0u, walk::is_past_end(tile));
    @else return tally_job.trips;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = tally_job.first_tile + workgroup;
    own_line = select(0u, tile.y, tally_job.lines > 1u);
    @if(GROUPED) let line = 0u;
    @else let line = own_line;
    walk::enter(tile);
    table::open(rank, line, tile.x + tile.y);
    tallier::begin(rank, line);
    workgroupBarrier();
    let trips = trips_in(tile);
    if tallier::is_usual() {
        for (var trip = 0u; trip < trips; trip++) {
            tally_trip(tile, rank, trip);
        }
    } else {
        for (var quad = rank; quad < trips * BATCH * THREADS; quad += THREADS) {
            tally_quad(walk::read_quad(tile, quad, false), false);
        }
    }
    workgroupBarrier();
    table::close(rank);
}
