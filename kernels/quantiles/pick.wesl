// Picks quantiles from sorted groups. A thread has one q of one group. With WEIGHTED, `running_weights` has
// the running sums of the weights within each group.

import gpureduce::element::is_nan;
import gpureduce::grid::workgroup_number;
import gpureduce::quantiles::ranks::{Ranks, falls_short, ranks_of};
import gpureduce::quantiles::result::{fraction_places, write_quantile};
import gpureduce::soft::double;
import gpureduce::sort::sorted::{Group, group_at, groups_job, position_in, sorted_values, to_value};

var<storage, read> running_weights: array<double::F64>;

// The first element at which the running weight is above zero and reaches q of the total, as NumPy finds it.
fn weighted_rank(fraction: u32, group: Group, total: double::F64) -> u32 {
    var low = 0u;
    var high = max(group.count, 1u) - 1u;
    while low < high {
        let middle = (low + high) / 2u;
        let is_short = falls_short(running_weights[group.start + middle], total, fraction);
        low = select(low, middle + 1u, is_short);
        high = select(middle, high, is_short);
    }
    return low;
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let item = workgroup_number(id) * constants::THREADS + thread_index;
    if item >= length::value() {
        return;
    }
    let number = item % groups_job.groups;
    let nth = item / groups_job.groups;
    let group = group_at(number);
    let last = position_in(group, max(group.count, 1u) - 1u);
    // A NaN is sorted last.
    var is_valid = (group.count != 0u) & !is_nan(to_value(sorted_values[last]));
    @if(WEIGHTED) {
        let total = running_weights[last];
        is_valid &= gpureduce::float::is_finite_words(total.words) & !double::is_zero(total);
        let found = to_value(sorted_values[group.start + weighted_rank(fraction_places[nth], group, total)]);
        write_quantile(nth, groups_job.first_group + number, found, found, Ranks().weight, is_valid);
    }
    @else {
        let ranks = ranks_of(fraction_places[nth], group.count);
        let low = to_value(sorted_values[position_in(group, ranks.low)]);
        let high = to_value(sorted_values[position_in(group, ranks.high)]);
        write_quantile(nth, groups_job.first_group + number, low, high, ranks.weight, is_valid);
    }
}
