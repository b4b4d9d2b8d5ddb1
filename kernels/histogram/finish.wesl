// Moves the table and the edges into the result.
// A thread has one edge and the bin that follows it.

import gpureduce::soft::number::DOUBLE;
import gpureduce::privatised::drain::take;
import gpureduce::privatised::job::{item_of, table_job};
import gpureduce::privatised::sums::take_sum;
import ruler::{EDGE_WORDS, edge_start, record_start, records};

// A channel's result, in words: its length, and where its edges and its sums start. Its counts come first.
// With WEIGHTED the counts are sums of weights, and `sums` may point at them.
struct RecordLayout { length: u32, edges: u32, sums: u32 }

var<uniform> record_layout: RecordLayout;
var<storage, read_write> histogram_result: array<u32>;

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
    @if(SHARED_BINS) let given = edge_start(0u, bins, index);
    @else let given = edge_start(record_start(channel, bins), bins, index);
    let edge = vec2(records[given], records[given + EDGE_WORDS - 1u]);
    if index < bins {
        @if(!WEIGHTED) histogram_result[record + index] = take(channel, index, 0u);
        @if(CELL_SUMS) {
            let sum = take_sum(channel, index, DOUBLE);
            histogram_result[record + record_layout.sums + 2u * index] = sum.x;
            histogram_result[record + record_layout.sums + 2u * index + 1u] = sum.y;
        }
    }
    let wanted = record + record_layout.edges + index * EDGE_WORDS;
    histogram_result[wanted] = edge.x;
    histogram_result[wanted + EDGE_WORDS - 1u] = edge.y;
}
