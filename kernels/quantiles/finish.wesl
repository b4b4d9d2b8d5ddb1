// Ends a radix selection. Each thread writes the quantile for one q of one channel.

import gpureduce::quantiles::code::element_of;
import gpureduce::quantiles::targets::{ElementCounts, known_target, radix_job};
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::privatised::job::item_of;

var<storage, read> channel_counts: array<ElementCounts>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let item = item_of(id.x, result_job.quantiles);
    if item.channel >= result_job.channels {
        return;
    }
    let element_counts = channel_counts[item.channel];
    let nth_target = fraction_places[item.nth];
    let low = element_of(known_target(item.channel, nth_target));
    let high = element_of(known_target(item.channel, radix_job.channel_targets - radix_job.side_targets + nth_target));
    let weight = ranks_of(nth_target, element_counts.numbers).weight;
    write_quantile(item.nth, item.channel, low, high, weight, (element_counts.numbers != 0u) & (element_counts.nans == 0u));
}
