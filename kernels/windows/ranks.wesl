// Tables the ranks of each q for each count that a small window can have, since they are slow to compute.

import gpureduce::grid::workgroup_number;
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::quantiles::result::{fraction_places, result_job};
import gpureduce::wide::Wide;

// `Ranks`, whose weight is never negative.
struct Row { digits: Wide, low: u32, high: u32, exponent: i32 }

var<storage, read_write> new_rank_table: array<Row>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let row = workgroup_number(id) * constants::THREADS + thread_index;
    if row < length::value() {
        let ranks = ranks_of(fraction_places[row % result_job.quantiles], row / result_job.quantiles);
        new_rank_table[row] = Row(ranks.weight.digits, ranks.low, ranks.high, ranks.weight.exponent);
    }
}
