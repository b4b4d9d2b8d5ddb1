// The root of the weighted variance.

import gpureduce::element::Real;
import gpureduce::ops::weighted_variance;
import gpureduce::ops::weighted_variance::{Acc, combine, identity, lift};

fn finish(a: Acc) -> Real {
    return weighted_variance::root_of(weighted_variance::mean_square(a));
}

fn of_unweighted(a: gpureduce::ops::variance::Acc) -> Acc {
    return weighted_variance::of_unweighted(a);
}
