// Ends a radix selection. Each thread writes the quantile for one q of one channel.

import gpureduce::grid::workgroup_number;
import gpureduce::quantiles::keys::element_of;
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::quantiles::targets::{ElementCounts, known_target, radix_job};
import gpureduce::wide::Wide;

var<storage, read> channel_counts: array<ElementCounts>;
// With HOST_CHOSE, the host chose the digits from counts that may pass 32 bits, and so it gives the weights too:
// a float64 for each distinct q of each channel, which is NaN if nothing was selected or a NaN was.
var<storage, read> upper_weights: array<Wide>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let item = workgroup_number(id) * constants::THREADS + thread_index;
    if item >= length::value() {
        return;
    }
    let channel = item / result_job.quantiles;
    let nth = item % result_job.quantiles;
    let nth_target = fraction_places[nth];
    let low = element_of(known_target(channel, nth_target));
    let high = element_of(known_target(channel, radix_job.channel_targets - radix_job.side_targets + nth_target));
    @if(HOST_CHOSE) {
        let weight = upper_weights[channel * radix_job.side_targets + nth_target];
        write_quantile(nth, channel, low, high, weight, !gpureduce::float::is_nan_words(weight));
    }
    @else {
        let counts = channel_counts[channel];
        let weight = ranks_of(nth_target, counts.numbers).weight;
        write_quantile(nth, channel, low, high, weight, (counts.numbers != 0u) & (counts.nans == 0u));
    }
}
