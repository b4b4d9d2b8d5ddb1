// Copies some lines for lines.wesl. With FILTERED it also notes which elements are selected.

import gpureduce::reduce::lanes::{WORKGROUP, own_lane_of};
import gpureduce::reduce::assignment::{lines_job, block_of};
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
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let workgroup = lines_job.first_workgroup + id.xy;
    let own_lane = own_lane_of(thread_index, workgroup.x);
    if !own_lane.is_active {
        return;
    }
    let block = block_of(workgroup.y, own_lane.line, own_lane.lane);
    walk::enter(block);
    for (var iteration = 0u; iteration < lines_job.iterations; iteration++) {
        let quad = walk::read_quad(block, iteration, false);
        write_element(quad, 0u, own_lane.line);
        write_element(quad, 1u, own_lane.line);
        write_element(quad, 2u, own_lane.line);
        write_element(quad, 3u, own_lane.line);
    }
}
