// The usual statistics. Weights change neither the count nor the extremes.

import gpureduce::element::{Real, Value};
import gpureduce::ops::{count, minmax, weighted_mean, weighted_sum, weighted_variance};
import gpureduce::wide;

struct Acc { count: count::Acc, ends: minmax::Acc, mean: weighted_mean::Ratio, spread: weighted_variance::Acc }

struct Stats { count: wide::I64, min: Value, max: Value, sum: Real, mean: Real, var_: Real, std_: Real }

fn identity() -> Acc {
    return Acc(count::identity(), minmax::identity(), weighted_mean::identity(), weighted_variance::identity());
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(
        count::lift(x, index),
        minmax::lift(x, index),
        weighted_mean::lift(x, index),
        weighted_variance::lift(x, index),
    );
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(
        count::combine(a.count, b.count),
        minmax::combine(a.ends, b.ends),
        weighted_mean::combine(a.mean, b.mean),
        weighted_variance::combine(a.spread, b.spread),
    );
}

fn finish(a: Acc) -> Stats {
    let ends = minmax::finish(a.ends);
    let square = weighted_variance::mean_square(a.spread);
    return Stats(
        wide::I64(a.count),
        ends.min,
        ends.max,
        weighted_sum::finish(a.mean.numerator),
        weighted_mean::finish(a.mean),
        gpureduce::scaled::to_real(square),
        weighted_variance::root_of(square),
    );
}

struct HostStats {
    count: wide::I64, min: Value, max: Value, sum: weighted_sum::Acc, mean: weighted_mean::Ratio, var_: Real, std_: Real,
}

@if(EXACT_PRODUCTS)
fn finish_for_host(a: Acc) -> HostStats {
    let stats = finish(a);
    return HostStats(stats.count, stats.min, stats.max, a.mean.numerator, a.mean, stats.var_, stats.std_);
}

fn of_unweighted(a: gpureduce::ops::stats::Acc) -> Acc {
    let mean = weighted_mean::Ratio(weighted_sum::of_unweighted(a.total), weighted_sum::of_integer(a.spread.count, false));
    return Acc(a.spread.count, a.ends, mean, weighted_variance::of_unweighted(a.spread));
}
