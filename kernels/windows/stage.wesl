// Writes each element into the array of padded.wesl. A thread has one quad.
// The selection's index is the element's place there.

import gpureduce::order::Unsigned;
import gpureduce::radix::sort_key;
import gpureduce::soft::double;
import gpureduce::walks::quad::{CHANNELS, Quad};
import gpureduce::windows::padded::{Share, entries, shares};

struct StageJob { first_tile: vec3u, lines: u32 }

var<uniform> stage_job: StageJob;

fn stage_channel(x: source::Element, line: u32, channel: u32) {
    var entry = Unsigned();
    var share = Share();
    if selection::is_selected(x) {
        entry = ~sort_key(selection::value(x, channel));
        @if(WEIGHTED) gpureduce::weight::weight = selection::weight(x);
        @if(WEIGHTED) share = gpureduce::weight::as_double();
        // Shares of a whole cannot be negative.
        @if(WEIGHTED) share.words = select(share.words, double::NAN, double::is_less(share, Share()));
        @else share = 1u;
    }
    let place = (selection::index(x) * stage_job.lines + line) * CHANNELS + channel;
    entries[place] = entry;
    @if(WEIGHTED || PRESENCE) shares[place] = share;
}

fn stage(quad: Quad, k: u32, line: u32) {
    if quad.inside[k] {
        stage_channel(quad.channels[0][k], line, 0u);
        @if(CHANNELS_2) stage_channel(quad.channels[1 % source::CHANNELS][k], line, 1u);
        @if(CHANNELS_3) stage_channel(quad.channels[2 % source::CHANNELS][k], line, 2u);
        @if(CHANNELS_4) stage_channel(quad.channels[3 % source::CHANNELS][k], line, 3u);
    }
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let tile = stage_job.first_tile + id;
    let line = select(0u, tile.y, stage_job.lines > 1u);
    walk::enter(tile);
    let quad = walk::read_quad(tile, thread_index, false);
    stage(quad, 0u, line);
    stage(quad, 1u, line);
    stage(quad, 2u, line);
    stage(quad, 3u, line);
}
