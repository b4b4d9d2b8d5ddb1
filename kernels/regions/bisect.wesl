// One step towards the weighted quantiles of regions. A thread has one q of one region.
//
// An element's *rank* is its place in the sorted order of the whole source. A quantile is the element of the
// greatest rank before which the region has too little weight. That rank is found from its top bit down: a
// *trial* has the bits found so far, and the next bit set. Given the weight before the trial, this keeps or
// drops that bit.

import gpureduce::element::is_nan;
import gpureduce::grid::workgroup_number;
import gpureduce::quantiles::ranks::{Ranks, falls_short};
import gpureduce::quantiles::result::{fraction_places, result_job, write_quantile};
import gpureduce::soft::double;
import gpureduce::sort::sorted::{sorted_values, to_value};

// `bit` is the bit on trial. An element has `numbers` channels, and this dispatch is for the channel
// `number`.
struct BisectJob { bit: u32, number: u32, numbers: u32 }

var<uniform> bisect_job: BisectJob;
var<storage, read> weights_before: array<double::F64>;
var<storage, read> total_weights: array<double::F64>;
var<storage, read> last_ranks: array<u32>;
var<storage, read_write> trials: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let item = workgroup_number(id) * constants::THREADS + thread_index;
    if item >= length::value() {
        return;
    }
    let region = item / result_job.quantiles;
    let nth = item % result_job.quantiles;
    let total = total_weights[item];
    let rank = trials[item] - select(bisect_job.bit, 0u, falls_short(weights_before[item], total, fraction_places[nth]));
    trials[item] = rank + bisect_job.bit / 2u;
    if bisect_job.bit == 1u {
        // A NaN is sorted last.
        let has_nan = is_nan(to_value(sorted_values[last_ranks[region]]));
        let is_valid = gpureduce::float::is_finite_words(total.words) & !double::is_zero(total) & !has_nan;
        let found = to_value(sorted_values[rank]);
        write_quantile(nth, region * bisect_job.numbers + bisect_job.number, found, found, Ranks().weight, is_valid);
    }
}
