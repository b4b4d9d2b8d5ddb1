// The weighted sum over the sum of the weights, as `numpy.average` gives it.

import gpureduce::element::{Real, Value, real_or_nan};
import gpureduce::ops::weighted_sum;
import gpureduce::ops::weighted_sum::as_scaled;
import gpureduce::scaled;

// With EXACT_PRODUCTS, the host divides these two.
struct Ratio { numerator: weighted_sum::Acc, denominator: weighted_sum::Acc }

fn identity() -> Ratio {
    return Ratio(weighted_sum::identity(), weighted_sum::identity());
}

fn lift(x: Value, index: u32) -> Ratio {
    return Ratio(weighted_sum::lift(x, index), weighted_sum::own_weight());
}

fn combine(a: Ratio, b: Ratio) -> Ratio {
    return Ratio(weighted_sum::combine(a.numerator, b.numerator), weighted_sum::combine(a.denominator, b.denominator));
}

fn finish(a: Ratio) -> Real {
    let weights = as_scaled(a.denominator);
    return real_or_nan(scaled::to_real(scaled::divide(as_scaled(a.numerator), weights)), !scaled::is_zero(weights));
}

@if(EXACT_PRODUCTS)
fn finish_for_host(a: Ratio) -> Ratio {
    return a;
}

fn of_unweighted(a: gpureduce::ops::mean::Acc) -> Ratio {
    @if(VALUE_INTEGER && VALUE_64) let total = scaled::of_real(a.total, 0);
    @elif(VALUE_INTEGER) let total = weighted_sum::of_unweighted(a.total);
    @else let total = scaled::add(scaled::of_real(a.total, 0), scaled::of_real(a.large_total, gpureduce::ops::mean::SHRINK));
    return Ratio(total, weighted_sum::of_integer(a.selected, false));
}
