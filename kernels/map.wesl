// Writes something of each element at its own flat index. A thread has one quad.
//
// It writes each channel's value, or with INDICES its index, with WEIGHTS its weight as a float64, or
// with KEYS the number of its group and channel. With LABELS it writes one word: the element's group.

import gpureduce::fold::lift::{index_of, keys_of};
import gpureduce::soft::double;
import gpureduce::soft::value::bits_of;
import gpureduce::walks::quad::{CHANNELS, Quad};

struct MapJob {
    first_tile: vec3u,
    lines: u32,
    // What to add to the number of an item to get its place in the binding.
    origin: u32,
    groups: u32,
}

var<uniform> map_job: MapJob;
var<storage, read_write> mapped: array<u32>;

fn write_channel(quad: Quad, k: u32, group: u32, line: u32, channel: u32) {
    let x = quad.channels[channel % source::CHANNELS][k];
    let at = map_job.origin + (quad.index[k] * map_job.lines + line) * CHANNELS + channel;
    @if(KEYS) {
        let key = (group * map_job.lines + line) * CHANNELS + channel;
        let is_kept = group < map_job.groups && selection::is_selected(x);
        mapped[at] = select(map_job.groups * map_job.lines * CHANNELS, key, is_kept);
    }
    @elif(INDICES) mapped[at] = index_of(x, quad.index[k]);
    @else {
        var bits = vec2u();
        // Where an element is left out, `transform` may not be meant for it.
        if selection::is_selected(x) {
            @if(WEIGHTS) gpureduce::weight::weight = selection::weight(x);
            @if(WEIGHTS) bits = gpureduce::weight::as_double().words;
            @else bits = bits_of(selection::value(x, channel));
        }
        // Shares of a whole cannot be negative.
        @if(SHARES) bits = select(bits, double::NAN, double::is_less(double::F64(bits), double::F64()));
        @if(WEIGHTS || VALUE_64) {
            mapped[2u * at] = bits.x;
            mapped[2u * at + 1u] = bits.y;
        }
        @else mapped[at] = bits.x;
    }
}

fn write_element(quad: Quad, k: u32, group: u32, line: u32) {
    if quad.inside[k] {
        @if(LABELS) mapped[map_job.origin + quad.index[k]] = group;
        @else {
            write_channel(quad, k, group, line, 0u);
            @if(CHANNELS_2) write_channel(quad, k, group, line, 1u);
            @if(CHANNELS_3) write_channel(quad, k, group, line, 2u);
            @if(CHANNELS_4) write_channel(quad, k, group, line, 3u);
        }
    }
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = map_job.first_tile + workgroup;
    let line = select(0u, tile.y, map_job.lines > 1u);
    walk::enter(tile);
    let quad = walk::read_quad(tile, thread_index, false);
    let groups = keys_of(quad, map_job.groups);
    write_element(quad, 0u, groups.x, line);
    write_element(quad, 1u, groups.y, line);
    write_element(quad, 2u, groups.z, line);
    write_element(quad, 3u, groups.w, line);
}
