// The weighted mean of the squared deviations from the weighted mean. See variance.wesl.

import gpureduce::element::{Real, Value, is_finite, real_is_finite, real_or_nan};
import gpureduce::ops::variance::difference;
import gpureduce::weight::weight;

struct Acc { weight: Real, pivot: Value, offset: Real, squared_deviations: Real }

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(weight, x, 0.0, 0.0);
}

fn combine(a: Acc, b: Acc) -> Acc {
    let total = a.weight + b.weight;
    // The heavier side keeps its pivot, so that a far element of little weight costs no digits.
    var heavy = a;
    var light = b;
    if b.weight > a.weight {
        heavy = b;
        light = a;
    }
    let share = light.weight / select(total, 1.0, total == 0.0);
    let pivot = select(light.pivot, heavy.pivot, light.weight == 0.0);
    let shift = difference(pivot, heavy.pivot) + (light.offset - heavy.offset);
    let between = shift * (heavy.weight * share) * shift;
    return Acc(total, heavy.pivot, heavy.offset + shift * share, a.squared_deviations + b.squared_deviations + between);
}

fn finish(a: Acc) -> Real {
    let is_defined = a.weight != 0.0 && is_finite(a.pivot) && real_is_finite(a.offset);
    return real_or_nan(a.squared_deviations / select(a.weight, 1.0, a.weight == 0.0), is_defined);
}
