// Moves the table and the edges into the result.
// A thread has one edge and the bin that follows it.

import gpureduce::soft::number::DOUBLE;
import gpureduce::privatised::drain::take;
import gpureduce::privatised::job::{item_of, table_job};
import gpureduce::privatised::sums::take_sum;

// In words. A channel's record starts with its counts. With WEIGHTED, they are a sum too.
struct RecordLayout { length: u32, edges: u32, sums: u32, edge_length: u32 }

var<uniform> record_layout: RecordLayout;
var<storage, read_write> histogram_result: array<u32>;
var<storage, read> histogram_edges: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let bins = table_job.channel_cells;
    let item = item_of(id.x, bins + 1u);
    let index = item.nth;
    let channel = item.channel;
    if channel >= table_job.channels {
        return;
    }
    let record = channel * record_layout.length;
    let words = record_layout.edge_length;
    @if(SHARED_BINS) let given = index * words;
    @else let given = (channel * (bins + 1u) + index) * words;
    let edge = vec2(histogram_edges[given], histogram_edges[given + words - 1u]);
    if index < bins {
        @if(!WEIGHTED) histogram_result[record + index] = take(channel, index, 0u);
        @if(CELL_SUMS) {
            let sum = take_sum(channel, index, DOUBLE);
            histogram_result[record + record_layout.sums + 2u * index] = sum.x;
            histogram_result[record + record_layout.sums + 2u * index + 1u] = sum.y;
        }
    }
    let wanted = record + record_layout.edges + index * words;
    histogram_result[wanted] = edge.x;
    histogram_result[wanted + words - 1u] = edge.y;
}
