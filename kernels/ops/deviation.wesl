// The population standard deviation.

import gpureduce::element::{Real, real_or_nan};
import gpureduce::ops::variance::{Acc, combine, identity, is_defined, lift, mean_square};

fn finish(a: Acc) -> Real {
    return real_or_nan(sqrt(mean_square(a)), is_defined(a));
}
