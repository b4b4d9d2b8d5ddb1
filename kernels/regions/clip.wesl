// Clips boxes that are on the GPU, and counts their quads. See table.wesl.
// The package `boxes_number` makes an int64 of each number that the input `boxes` gives.

import gpureduce::grid::workgroup_number;
import gpureduce::inputs::coordinates::along_line;
import gpureduce::regions::table::{Region, quads_in, regions, regions_job};
import gpureduce::wide;
import gpureduce::wide::Wide;

struct ClipJob {
    chunk_start: vec3u,
    // How many numbers a box has: its starts, and then as many lengths.
    columns: u32,
    chunk_size: vec3u,
    // For each of up to two axes that a box cuts: what a step adds to x, y and z, and the length.
    axes: array<vec4u, 2>,
}

var<uniform> clip_job: ClipJob;
// How many quads each region has. One more item at the end receives the total when they are scanned.
var<storage, read_write> region_quads: array<u32>;

fn is_negative(x: Wide) -> bool {
    return x.y >= 0x80000000u;
}

fn within(x: Wide, most: u32) -> u32 {
    return select(select(most, min(x.x, most), x.y == 0u), 0u, is_negative(x));
}

// A start and a length, as a start and a stop within an axis.
fn ends_within(start: Wide, size: Wide, most: u32) -> vec2u {
    let stop = wide::add(start, select(size, Wide(), is_negative(size)));
    let overflows = is_negative(stop) & !is_negative(start);
    return vec2(within(start, most), select(within(stop, most), most, overflows));
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let nth = workgroup_number(id) * constants::THREADS + thread_index;
    if nth >= regions_job.count {
        if nth < length::value() {
            region_quads[nth] = 0u;
        }
        return;
    }
    let job = clip_job;
    let half = job.columns / 2u;
    boxes::enter(0u);
    let given = boxes::fetch(along_line(nth * job.columns + vec4(0u, half, half - 1u, job.columns - 1u)), false)[0];
    let first = ends_within(boxes_number::of_element(given[0]), boxes_number::of_element(given[1]), job.axes[0].w);
    let second = ends_within(boxes_number::of_element(given[2]), boxes_number::of_element(given[3]), job.axes[1].w);
    let chunk_stop = job.chunk_start + job.chunk_size;
    let is_cut = job.axes[0].xyz + job.axes[1].xyz != vec3u();
    let start = clamp(first.x * job.axes[0].xyz + second.x * job.axes[1].xyz, job.chunk_start, chunk_stop);
    let stop = select(chunk_stop, first.y * job.axes[0].xyz + second.y * job.axes[1].xyz, is_cut);
    let extent = clamp(stop, start, chunk_stop) - start;
    regions[nth] = Region(start - job.chunk_start, 0u, extent, 0u);
    region_quads[nth] = quads_in(extent);
}
