// Moves a table of counts into the result. Each thread moves one cell.

import gpureduce::privatised::drain::take;
import gpureduce::privatised::job::{item_of, table_job};

var<storage, read_write> cell_counts: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let item = item_of(id.x, table_job.channel_cells);
    if item.channel < table_job.channels {
        cell_counts[item.channel * table_job.channel_cells + item.nth] = take(item.channel, item.nth, 0u);
    }
}
