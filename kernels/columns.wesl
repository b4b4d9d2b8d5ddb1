// Writes one item for each channel of each element, at the element's flat index. A thread has one quad.
//
// With INDICES the item is the element's index. With KEYS it is the number of its group and channel.
// Otherwise it is the element's weight, as a float64. With LABELS an element has only one item: its group.

import gpureduce::fold::lift::{index_of, keys_of};
import gpureduce::soft::double;
import gpureduce::walks::quad::{CHANNELS, Quad};

struct ColumnJob {
    first_tile: vec3u,
    planes: u32,
    // What to add to the number of an item to get its place in the binding.
    origin: u32,
    groups: u32,
    // How many numbers an element has, and which of them is the first channel.
    numbers: u32,
    first_number: u32,
}

var<uniform> column_job: ColumnJob;
var<storage, read_write> column_words: array<u32>;

fn write_channel(quad: Quad, k: u32, group: u32, plane: u32, channel: u32) {
    let x = quad.channels[channel % source::CHANNELS][k];
    let number = column_job.first_number + plane * CHANNELS + channel;
    let at = column_job.origin + quad.index[k] * column_job.numbers + number;
    @if(KEYS) {
        let is_kept = group < column_job.groups && selection::is_selected(x);
        column_words[at] = select(column_job.groups * column_job.numbers, group * column_job.numbers + number, is_kept);
    }
    @elif(INDICES) column_words[at] = index_of(x, quad.index[k]);
    @else {
        var bits = vec2u();
        if selection::is_selected(x) {
            gpureduce::weight::weight = selection::weight(x);
            bits = gpureduce::weight::as_double().words;
        }
        // Quantiles have no meaning for negative weights, so such a weight makes them NaN.
        @if(NONNEGATIVE) bits = select(bits, double::NAN, double::is_less(double::F64(bits), double::F64()));
        column_words[2u * at] = bits.x;
        column_words[2u * at + 1u] = bits.y;
    }
}

fn write_element(quad: Quad, k: u32, group: u32, plane: u32) {
    if quad.inside[k] {
        @if(LABELS) column_words[column_job.origin + quad.index[k]] = group;
        @else {
            write_channel(quad, k, group, plane, 0u);
            @if(CHANNELS_2) write_channel(quad, k, group, plane, 1u);
            @if(CHANNELS_3) write_channel(quad, k, group, plane, 2u);
            @if(CHANNELS_4) write_channel(quad, k, group, plane, 3u);
        }
    }
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = column_job.first_tile + workgroup;
    let plane = select(0u, tile.y, column_job.planes > 1u);
    walk::enter(tile);
    let quad = walk::read_quad(tile, thread_index, false);
    let groups = keys_of(quad, column_job.groups);
    write_element(quad, 0u, groups.x, plane);
    write_element(quad, 1u, groups.y, plane);
    write_element(quad, 2u, groups.z, plane);
    write_element(quad, 3u, groups.w, plane);
}
