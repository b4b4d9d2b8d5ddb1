// The usual statistics. Weights change neither the count nor the extremes.

import gpureduce::element::{Real, Value};
import gpureduce::ops::{count, deviation, minmax, weighted_mean, weighted_sum, weighted_variance};
import gpureduce::wide;

struct Acc { count: count::Acc, ends: minmax::Acc, total: Real, spread: weighted_variance::Acc }

struct Stats { count: wide::I64, min: Value, max: Value, sum: Real, mean: Real, var_: Real, std_: Real }

fn identity() -> Acc {
    return Acc(count::identity(), minmax::identity(), Real(), weighted_variance::identity());
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(
        count::lift(x, index),
        minmax::lift(x, index),
        weighted_sum::lift(x, index),
        weighted_variance::lift(x, index),
    );
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(
        count::combine(a.count, b.count),
        minmax::combine(a.ends, b.ends),
        weighted_sum::combine(a.total, b.total),
        weighted_variance::combine(a.spread, b.spread),
    );
}

fn finish(a: Acc) -> Stats {
    let ends = minmax::finish(a.ends);
    let mean = weighted_mean::finish(weighted_mean::Acc(a.total, a.spread.weight));
    let square = weighted_variance::finish(a.spread);
    return Stats(wide::I64(a.count), ends.min, ends.max, a.total, mean, square, deviation::root_of(square));
}
