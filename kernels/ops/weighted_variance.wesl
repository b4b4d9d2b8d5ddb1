// The weighted mean of the squared deviations from the weighted mean. See variance.wesl.

import gpureduce::element::{Real, Value, choose, is_finite, real_is_finite, real_or_nan};
import gpureduce::ops::variance::difference;
import gpureduce::ops::weighted_mean::per_weight;
import gpureduce::real::{add, is_less, is_zero, multiply, subtract};
import gpureduce::weight::weight;

struct Acc { weight: Real, pivot: Value, offset: Real, squared_deviations: Real }

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(weight, x, Real(), Real());
}

fn combine(a: Acc, b: Acc) -> Acc {
    // The heavier side keeps its pivot, so that a far element of little weight costs no digits.
    var heavy = a;
    var light = b;
    if is_less(a.weight, b.weight) {
        heavy = b;
        light = a;
    }
    let total = add(a.weight, b.weight);
    let pivot = choose(light.pivot, heavy.pivot, is_zero(light.weight));
    let shift = add(difference(pivot, heavy.pivot), subtract(light.offset, heavy.offset));
    let step = multiply(shift, per_weight(light.weight, total));
    let between = multiply(multiply(step, heavy.weight), shift);
    let squared_deviations = add(add(a.squared_deviations, b.squared_deviations), between);
    // Weights of both signs that cancel exactly leave no mean to go on from.
    let offset = real_or_nan(add(heavy.offset, step), !is_zero(total) | is_zero(light.weight));
    return Acc(total, heavy.pivot, offset, squared_deviations);
}

fn finish(a: Acc) -> Real {
    let is_defined = !is_zero(a.weight) && is_finite(a.pivot) && real_is_finite(a.offset);
    return real_or_nan(per_weight(a.squared_deviations, a.weight), is_defined);
}
