// Writes the grid of an indirect dispatch that has a workgroup for every `share` elements of a length.

import gpureduce::grid::ROW;

struct GridJob { share: u32 }

var<uniform> grid_job: GridJob;
var<storage, read_write> grid: array<u32, 3>;

@compute @workgroup_size(1)
fn main() {
    let workgroups = length::value() / grid_job.share + u32(length::value() % grid_job.share != 0u);
    grid = array(min(workgroups, ROW), (workgroups + ROW - 1u) / ROW, 1u);
}
