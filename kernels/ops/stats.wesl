// The usual statistics from one read. They share the variance's count.

import gpureduce::element::{Real, Value, is_nan, real_is_finite, real_or_nan, to_real};
import gpureduce::ops::{mean, minmax, sum, variance};
import gpureduce::order::{earlier, from_key, later, to_key};
import gpureduce::{real, scaled, wide};

struct Acc { spread: variance::Acc, ends: minmax::Acc, total: sum::Acc }

// WGSL reserves `var` and `std`. Python drops the underscores. For integers of 32 bits, the host divides
// the sum by the count again, in float64.
struct Stats {
    count: wide::I64,
    min: Value,
    max: Value,
    sum: sum::Total,
    mean: Real,
    var_: Real,
    std_: Real,
}

fn identity() -> Acc {
    return Acc(variance::identity(), minmax::identity(), sum::identity());
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(variance::lift(x, index), minmax::lift(x, index), sum::lift(x, index));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(
        variance::combine(a.spread, b.spread),
        minmax::combine(a.ends, b.ends),
        sum::combine(a.total, b.total),
    );
}

fn ends_if(x: Value, is_chosen: bool) -> minmax::Acc {
    if is_chosen {
        return minmax::lift(x, 0u);
    }
    return minmax::identity();
}

// An element that is not chosen is zero.
@if(!VALUE_64)
fn lift_four(x: vec4<Value>, chosen: vec4<bool>) -> Acc {
    return Acc(
        variance::lift_four(x, chosen),
        minmax::combine(minmax::combine(ends_if(x.x, chosen.x), ends_if(x.y, chosen.y)), minmax::combine(ends_if(x.z, chosen.z), ends_if(x.w, chosen.w))),
        sum::combine(sum::combine(sum::lift(x.x, 0u), sum::lift(x.y, 0u)), sum::combine(sum::lift(x.z, 0u), sum::lift(x.w, 0u))),
    );
}

// The sum gives the better mean, unless it has wrapped or overflowed.
fn average(a: Acc) -> Real {
    let merged = scaled::to_real(scaled::of_real(real::add(to_real(a.spread.pivot), a.spread.offset), variance::HALVINGS));
    @if(VALUE_INTEGER && VALUE_64) return merged;
    @elif(VALUE_INTEGER) return mean::quotient(sum::to_real(a.total), a.spread.count);
    @else {
        let summed = mean::quotient(sum::to_real(a.total), a.spread.count);
        // If an element is infinite or NaN, the mean is min + max.
        let of_ends = real::add(to_real(from_key(a.ends.low)), to_real(from_key(a.ends.high)));
        return real::choose(real::choose(of_ends, merged, variance::is_defined(a.spread)), summed, real_is_finite(summed));
    }
}

// Rounding can take a mean just past the extremes. Keys are clamped, since they keep subnormals.
fn within_ends(x: Real, ends: minmax::Acc) -> Real {
    @if(VALUE_INTEGER) return real::lesser(real::greater(x, to_real(from_key(ends.low))), to_real(from_key(ends.high)));
    @else return real::choose(x, from_key(earlier(later(to_key(x), ends.low), ends.high)), !is_nan(x));
}

fn finish_with(a: Acc, ddof: Real) -> Stats {
    let ends = minmax::finish(a.ends);
    let has_elements = !wide::is_zero(a.spread.count);
    let square = variance::mean_square(a.spread, ddof);
    return Stats(
        wide::I64(a.spread.count),
        ends.min,
        ends.max,
        sum::finish(a.total),
        real_or_nan(within_ends(average(a), a.ends), has_elements),
        scaled::to_real(square),
        scaled::to_real(scaled::root(square)),
    );
}

fn finish(a: Acc) -> Stats {
    return finish_with(a, Real());
}

@if(!VALUE_INTEGER)
fn capped(a: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc {
    return Acc(a.spread, a.ends, sum::capped(a.total, part.total, whole.total, limit.total));
}
