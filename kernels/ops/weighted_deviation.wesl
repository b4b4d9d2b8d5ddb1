// The root of the weighted variance.

import gpureduce::element::Real;
import gpureduce::ops::{deviation, weighted_variance};
import gpureduce::ops::weighted_variance::{Acc, combine, identity, lift};

fn finish(a: Acc) -> Real {
    return deviation::root_of(weighted_variance::finish(a));
}
