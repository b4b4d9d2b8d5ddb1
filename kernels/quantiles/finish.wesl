// Writes the quantiles in the order asked for. A thread has one q, and a workgroup's y is its channel.

import gpureduce::element::{Value, is_finite};
import gpureduce::quantiles::code::element_of;
import gpureduce::quantiles::goals::{Census, known_goal, select_job};
import gpureduce::quantiles::ranks::{LINEAR, place_of};
import gpureduce::soft::number;
import gpureduce::soft::number::{DOUBLE, SINGLE, Soft, from_count, multiply, rounded, subtract};
import gpureduce::soft::value::{bits_of, exactly};
import gpureduce::wide::Wide;

@if(VALUE_64) const REAL = DOUBLE;
@else const REAL = SINGLE;

@if(VALUE_64) const NAN = Wide(0u, 0x7ff80000u);
@else const NAN = Wide(0x7fc00000u, 0u);

struct FinishJob { quantiles: u32, channels: u32, gives_floats: u32 }

var<uniform> finish_job: FinishJob;
var<storage, read_write> quantiles_result: array<u32>;
// For each q, its place among the sorted ones.
var<storage, read> fraction_places: array<u32>;
var<storage, read> channel_census: array<Census>;

// NumPy's formula: it starts from the nearer element, which also decides what infinities give.
fn interpolated(low: Value, high: Value, weight: Soft) -> Wide {
    let near_low = number::is_less(weight, number::one_half());
    if !is_finite(low) || !is_finite(high) {
        let near_is_finite = select(is_finite(high), is_finite(low), near_low);
        let far = select(bits_of(low), bits_of(high), near_low);
        return select(NAN, far, near_is_finite && !number::is_zero(weight));
    }
    var near = rounded(exactly(low), DOUBLE);
    var lever = weight;
    let gap = subtract(rounded(exactly(high), DOUBLE), near, DOUBLE);
    if !near_low {
        near = rounded(exactly(high), DOUBLE);
        lever = subtract(weight, from_count(1u), DOUBLE);
    }
    return number::encode(number::add(near, multiply(gap, lever, DOUBLE), DOUBLE), REAL);
}

fn quantile_bits(channel: u32, goal: u32) -> Wide {
    let census = channel_census[channel];
    let low = element_of(known_goal(channel, goal));
    if census.numbers == 0u || census.nans != 0u {
        return select(Wide(), NAN, finish_job.gives_floats != 0u);
    }
    if select_job.method != LINEAR {
        @if(VALUE_INTEGER) if finish_job.gives_floats != 0u {
            return number::encode(exactly(low), REAL);
        }
        return bits_of(low);
    }
    let high = element_of(known_goal(channel, select_job.side_goals + goal));
    let place = place_of(goal, census.numbers);
    return interpolated(low, high, subtract(place, from_count(number::to_integer(place, false)), DOUBLE));
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= finish_job.quantiles {
        return;
    }
    let bits = quantile_bits(id.y, fraction_places[id.x]);
    let place = id.x * finish_job.channels + id.y;
    @if(VALUE_64) {
        quantiles_result[2u * place] = bits.x;
        quantiles_result[2u * place + 1u] = bits.y;
    }
    @else quantiles_result[place] = bits.x;
}
