// From q to a rank, with the float64 rounding of `numpy.quantile`.

import gpureduce::quantiles::goals::select_job;
import gpureduce::soft::number::{DOUBLE, Soft, decode, from_count, multiply, to_integer};
import gpureduce::wide::Wide;

const LINEAR = 0u;
const LOWER = 1u;
const HIGHER = 2u;
const INVERTED_CDF = 3u;

// The distinct q in rising order, as float64.
var<storage, read> sorted_fractions: array<Wide>;

// Where a quantile falls among `count` sorted elements.
fn place_of(fraction: u32, count: u32) -> Soft {
    let span = max(count, 1u) - u32(select_job.method != INVERTED_CDF);
    return multiply(from_count(span), decode(sorted_fractions[fraction], DOUBLE), DOUBLE);
}

fn rank_of(goal: u32, count: u32) -> u32 {
    let method = select_job.method;
    let place = place_of(goal % select_job.side_goals, count);
    let whole = to_integer(place, method == HIGHER || method == INVERTED_CDF);
    if method == INVERTED_CDF {
        return max(whole, 1u) - 1u;
    }
    return min(whole + goal / select_job.side_goals, max(count, 1u) - 1u);
}
