// The sum of each element times its weight.

import gpureduce::element::{Real, Value};
import gpureduce::weight::weight;

fn identity() -> Real {
    return 0.0;
}

fn lift(x: Value, index: u32) -> Real {
    return Real(x) * weight;
}

fn combine(a: Real, b: Real) -> Real {
    return a + b;
}
