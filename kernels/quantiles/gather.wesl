// Writes the keys of some lines. What is not selected gets the last key, and so sorts to the end.

import gpureduce::element::is_nan;
import gpureduce::quantiles::keys::{LAST_KEY, dropped, key_of, keys, keys_job};
import gpureduce::reduce::lanes::{WORKGROUP, seat_of};
import gpureduce::reduce::share::{lines_job, share_of};
import gpureduce::walks::quad::{CHANNELS, Quad};

fn write_key(x: source::Element, channel: u32, line: u32, place: u32) {
    var key = LAST_KEY;
    if selection::is_selected(x) {
        let value = selection::value(x, channel);
        key = key_of(value);
        if is_nan(value) {
            atomicAdd(&dropped[2u * line + 1u], 1u);
        }
    } else {
        atomicAdd(&dropped[2u * line], 1u);
    }
    keys[line * keys_job.line_step + place * keys_job.place_step] = key;
}

fn write_element(quad: Quad, k: u32, line: u32) {
    if quad.inside[k] {
        for (var channel = 0u; channel < CHANNELS; channel++) {
            write_key(quad.channels[channel % source::CHANNELS][k], channel, line * CHANNELS + channel, quad.index[k]);
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) id: vec3u) {
    let workgroup = lines_job.first_workgroup + id.xy;
    let seat = seat_of(rank, workgroup.x);
    if !seat.works {
        return;
    }
    let share = share_of(workgroup.y, seat.line, seat.lane);
    walk::enter(share);
    for (var trip = 0u; trip < lines_job.trips; trip++) {
        let quad = walk::read_quad(share, trip, false);
        write_element(quad, 0u, seat.line);
        write_element(quad, 1u, seat.line);
        write_element(quad, 2u, seat.line);
        write_element(quad, 3u, seat.line);
    }
}
