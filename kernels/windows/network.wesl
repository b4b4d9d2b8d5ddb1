// The quantiles of small windows, by a sorting network. A thread has one window of one channel.

import gpureduce::element::is_nan;
import gpureduce::grid::workgroup_number;
import gpureduce::quantiles::ranks::Ranks;
import gpureduce::quantiles::result::{result_job, write_quantile};
import gpureduce::wide;
import gpureduce::windows::padded::{corner_of, element_of};
import gpureduce::windows::sorting::count;

var<storage, read> rank_table: array<Ranks>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let result = workgroup_number(id) * constants::THREADS + thread_index;
    if result >= length::value() {
        return;
    }
    network::load(corner_of(result));
    network::sort();
    // A NaN is sorted last.
    let is_valid = (count != 0u) & !is_nan(element_of(network::entry_at(count - 1u)));
    for (var nth = 0u; nth < result_job.quantiles; nth++) {
        let ranks = rank_table[count * result_job.quantiles + nth];
        let low = element_of(network::entry_at(ranks.low));
        var high = low;
        @if(BLENDS) if !wide::is_zero(ranks.weight) {
            high = element_of(network::entry_at(ranks.high));
        }
        write_quantile(nth, result, low, high, ranks.weight, is_valid);
    }
}
