// Copies some lines for lines.wesl. With FILTERED it also notes which elements are selected.

import gpureduce::reduce::lanes::{WORKGROUP, seat_of};
import gpureduce::reduce::share::{lines_job, share_of};
import gpureduce::sort::sorted::{Bits, groups_job, to_bits};
import gpureduce::walks::quad::{CHANNELS, Quad};

var<storage, read_write> staged_values: array<Bits>;
var<storage, read_write> staged_flags: array<u32>;

fn write_element(quad: Quad, k: u32, line: u32) {
    if quad.inside[k] {
        for (var channel = 0u; channel < CHANNELS; channel++) {
            let x = quad.channels[channel % source::CHANNELS][k];
            let at = (line * CHANNELS + channel) * groups_job.group_step + quad.index[k] * groups_job.place_step;
            let is_selected = selection::is_selected(x);
            @if(FILTERED) staged_flags[at] = u32(is_selected);
            if is_selected {
                staged_values[at] = to_bits(selection::value(x, channel));
            }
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
