// The standard deviation.

import gpureduce::element::{Real, real_is_finite};
import gpureduce::ops::variance;
import gpureduce::ops::variance::{Acc, combine, identity, lift};
import gpureduce::real;

fn finish_with(a: Acc, ddof: Real) -> Real {
    return root_of(variance::finish_with(a, ddof));
}

// WGSL does not promise that `sqrt` keeps NaN and infinity.
fn root_of(square: Real) -> Real {
    return real::choose(square, real::root(square), real_is_finite(square));
}

fn finish(a: Acc) -> Real {
    return finish_with(a, Real());
}
