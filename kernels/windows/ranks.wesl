// Tables the ranks of each q for each count that a small window can have, since they are slow to compute.

import gpureduce::grid::workgroup_number;
import gpureduce::quantiles::ranks::{Ranks, ranks_of};
import gpureduce::quantiles::result::{fraction_places, result_job};

var<storage, read_write> new_rank_table: array<Ranks>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let row = workgroup_number(id) * constants::THREADS + thread_index;
    if row < length::value() {
        new_rank_table[row] = ranks_of(fraction_places[row % result_job.quantiles], row / result_job.quantiles);
    }
}
