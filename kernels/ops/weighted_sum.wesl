// The sum of each element times its weight.

import gpureduce::element::{Real, Value, to_real};
import gpureduce::real::{add, multiply};
import gpureduce::weight::weight;

fn identity() -> Real {
    return Real();
}

fn lift(x: Value, index: u32) -> Real {
    return multiply(to_real(x), weight);
}

fn combine(a: Real, b: Real) -> Real {
    return add(a, b);
}
