// The selected element with the least index. NaN if nothing is selected, or 0 for integers.

import gpureduce::element::Value;
import gpureduce::ops::last::{Acc, combine, finish, identity, with_priority};
import gpureduce::position::wide_index;

fn lift(x: Value, index: u32) -> Acc {
    return with_priority(x, ~wide_index(index));
}
