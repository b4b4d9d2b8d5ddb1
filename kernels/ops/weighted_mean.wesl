// The weighted sum over the sum of the weights, as `numpy.average` gives it.

import gpureduce::element::{Real, Value, real_or_nan};
import gpureduce::weight::weight;

struct Acc { total: Real, weight: Real }

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(Real(x) * weight, weight);
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(a.total + b.total, a.weight + b.weight);
}

fn finish(a: Acc) -> Real {
    return real_or_nan(a.total / select(a.weight, 1.0, a.weight == 0.0), a.weight != 0.0);
}
