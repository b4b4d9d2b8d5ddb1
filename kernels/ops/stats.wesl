// The usual statistics from one read. They share the variance's count.

import gpureduce::element::{Real, Value, real_or_nan};
import gpureduce::ops::{deviation, mean, minmax, sum, variance};
import gpureduce::wide;

struct Acc { spread: variance::Acc, ends: minmax::Acc, total: sum::Acc }

// WGSL reserves `var` and `std`. Python drops the underscores.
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

fn average(a: Acc) -> Real {
    // A sum of 64-bit integers may have wrapped.
    @if(VALUE_INTEGER && VALUE_64)
    return real_or_nan(Real(a.spread.pivot) + a.spread.offset, !wide::is_zero(a.spread.count));
    @else return mean::finish(mean::Acc(a.spread.count, a.total));
}

fn finish(a: Acc) -> Stats {
    let ends = minmax::finish(a.ends);
    return Stats(
        wide::I64(a.spread.count),
        ends.min,
        ends.max,
        sum::finish(a.total),
        average(a),
        variance::finish(a.spread),
        deviation::finish(a.spread),
    );
}
