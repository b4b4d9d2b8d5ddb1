// The greatest element. Both ends are kept, since a NaN may sit at either.

import gpureduce::element::Value;
import gpureduce::ops::minmax::{Acc, combine, identity, lift};

fn finish(a: Acc) -> Value {
    return gpureduce::ops::minmax::finish(a).max;
}
