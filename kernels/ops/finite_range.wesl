// An operator: the least and the greatest finite element.

import gpureduce::element::{Value, is_finite};
import gpureduce::ops::minmax;
import gpureduce::ops::minmax::{Acc, combine, finish, identity};

fn lift(x: Value, index: u32) -> Acc {
    if is_finite(x) {
        return minmax::lift(x, index);
    }
    return identity();
}
