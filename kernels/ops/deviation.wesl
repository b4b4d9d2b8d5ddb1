// The standard deviation.

import gpureduce::element::Real;
import gpureduce::ops::variance;
import gpureduce::ops::variance::{Acc, combine, identity, lift};
@if(!VALUE_64) import gpureduce::ops::variance::lift_four;
import gpureduce::scaled;

fn finish_with(a: Acc, ddof: Real) -> Real {
    return scaled::to_real(scaled::root(variance::mean_square(a, ddof)));
}

fn finish(a: Acc) -> Real {
    return finish_with(a, Real());
}
