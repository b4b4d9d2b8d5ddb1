// Cuts regions that were clipped on the GPU into tiles, and writes the grid of an indirect dispatch over the
// tiles. `_on_host` in algorithms/regions/_tiles.py does the same for boxes on the host.

import gpureduce::grid::{ROW, workgroup_number};
import gpureduce::regions::table::regions;
import gpureduce::soft::words::{leading_zeros, shift_right};
import gpureduce::wide::Wide;

// A tile has up to 2^least_shift quads, or more if there would be over 2^most_bits such tiles.
struct CutJob { least_shift: u32, most_bits: u32, workgroup_tiles: u32, planes: u32 }

var<uniform> cut_job: CutJob;
var<storage, read> quads_before: array<Wide>;
var<storage, read_write> grid: array<u32, 3>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let nth = workgroup_number(id) * constants::THREADS + thread_index;
    let count = length::value();
    if nth >= count {
        return;
    }
    let total_bits = 64u - leading_zeros(quads_before[count]);
    let shift = max(total_bits, cut_job.most_bits + cut_job.least_shift) - cut_job.most_bits;
    let first = shift_right(quads_before[nth], shift).x + nth;
    let next = shift_right(quads_before[nth + 1u], shift).x + nth + 1u;
    regions[nth].first_tile = first;
    regions[nth].tiles = next - first;
    if nth + 1u == count {
        let workgroups = (next - 1u) / cut_job.workgroup_tiles + 1u;
        grid = array(min(workgroups, ROW), cut_job.planes, (workgroups - 1u) / ROW + 1u);
    }
}
