// The weighted sum over the sum of the weights, as `numpy.average` gives it.

import gpureduce::element::{Real, Value, real_or_nan, to_real};
import gpureduce::real::{add, choose, divide, is_zero, multiply, one};
import gpureduce::weight::weight;

struct Acc { total: Real, weight: Real }

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(multiply(to_real(x), weight), weight);
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(add(a.total, b.total), add(a.weight, b.weight));
}

// With no weight at all, it stays as it is.
fn per_weight(total: Real, weights: Real) -> Real {
    return divide(total, choose(weights, one(), is_zero(weights)));
}

fn finish(a: Acc) -> Real {
    return real_or_nan(per_weight(a.total, a.weight), !is_zero(a.weight));
}
