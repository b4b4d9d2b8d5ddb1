// The standard deviation.

import gpureduce::element::Real;
import gpureduce::ops::variance;
import gpureduce::ops::variance::{Acc, combine, identity, lift};
import gpureduce::scaled;

fn finish_with(a: Acc, ddof: Real) -> Real {
    return scaled::to_real(scaled::root(variance::mean_square(a, ddof)));
}

fn finish(a: Acc) -> Real {
    return finish_with(a, Real());
}
