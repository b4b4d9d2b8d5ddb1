// The index of the first least element, or of the first NaN. −1 if nothing is selected.

import gpureduce::element::Value;
import gpureduce::ops::argmax::{Acc, candidate, combine, finish, identity};
import gpureduce::order::to_canonical_key;

fn lift(x: Value, index: u32) -> Acc {
    return candidate(x, ~to_canonical_key(x), index);
}
