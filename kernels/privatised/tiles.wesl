// Counts the selected elements of each tile of a source. The package `binner` says where:
//
//   fn begin(thread_index: u32, plane: u32)                  called by every thread, before a barrier
//   fn is_usual() -> bool                           whether `add_to_cell` may leave out its rare cases
//   fn add_to_cell(x: Value, channel: u32, usual: bool)   for every selected element
//
// A channel counts from the workgroup's plane. With GROUPED it counts through the whole table.
// With TOP_K, the binner also has a private variable `index`, which is set to each element's index.

import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::{CHANNELS, Four, Quad};
import gpureduce::privatised::job::table_job;
import gpureduce::privatised::table;

var<private> own_plane: u32 = 0u;

fn add_element(x: source::Element, index: u32, inside: bool, channel: u32, usual: bool) {
    @if(TOP_K) binner::index = index;
    if inside && selection::is_selected(x) {
        @if(WEIGHTED) gpureduce::weight::weight = selection::weight(x);
        @if(GROUPED) {
            let group = selection::label(x);
            if group < table_job.groups {
                let in_table = (group * table_job.planes + own_plane) * CHANNELS + channel;
                binner::add_to_cell(selection::value(x, channel), in_table, usual);
            }
        }
        @else binner::add_to_cell(selection::value(x, channel), channel, usual);
    }
}

fn add_channel(x: Four, index: vec4u, inside: vec4<bool>, channel: u32, usual: bool) {
    add_element(x[0], index[0], inside[0], channel, usual);
    add_element(x[1], index[1], inside[1], channel, usual);
    add_element(x[2], index[2], inside[2], channel, usual);
    add_element(x[3], index[3], inside[3], channel, usual);
}

fn add_quad(quad: Quad, usual: bool) {
    add_channel(quad.channels[0], quad.index, quad.inside, 0u, usual);
    @if(CHANNELS_2) add_channel(quad.channels[1 % source::CHANNELS], quad.index, quad.inside, 1u, usual);
    @if(CHANNELS_3) add_channel(quad.channels[2 % source::CHANNELS], quad.index, quad.inside, 2u, usual);
    @if(CHANNELS_4) add_channel(quad.channels[3 % source::CHANNELS], quad.index, quad.inside, 3u, usual);
}

// A batch has at most four quads here.
fn add_batch(batch: Batch) {
    add_quad(batch[0], true);
    @if(BATCH_2) add_quad(batch[1], true);
    @if(BATCH_4) {
        add_quad(batch[2], true);
        add_quad(batch[3], true);
    }
}

// With UNMASKED_TILES, whole tiles get a copy of the code in which every mask is a constant.
fn add_iteration(tile: vec3u, thread_index: u32, iteration: u32) {
    @if(UNMASKED_TILES) if walk::is_whole(tile) {
        add_batch(read_batch(tile, thread_index, iteration, table_job.iterations, true));
        return;
    }
    add_batch(read_batch(tile, thread_index, iteration, table_job.iterations, false));
}

fn iterations_in(tile: vec3u) -> u32 {
    @if(REGIONS) return walk::iterations();
    @elif(COUNTED) return select(table_job.iterations, 0u, walk::is_past_end(tile));
    @else return table_job.iterations;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = table_job.first_tile + workgroup;
    own_plane = select(0u, tile.y, table_job.planes > 1u);
    @if(GROUPED) let plane = 0u;
    @else let plane = own_plane;
    walk::enter(tile);
    table::open(thread_index, plane, tile.x + tile.y);
    binner::begin(thread_index, plane);
    workgroupBarrier();
    let iterations = iterations_in(tile);
    if binner::is_usual() {
        for (var iteration = 0u; iteration < iterations; iteration++) {
            add_iteration(tile, thread_index, iteration);
        }
    } else {
        for (var quad = thread_index; quad < iterations * BATCH * THREADS; quad += THREADS) {
            add_quad(walk::read_quad(tile, quad, false), false);
        }
    }
    workgroupBarrier();
    table::close(thread_index);
}
