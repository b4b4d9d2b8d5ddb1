// Whether no element is zero.

import gpureduce::ops::any::{Acc, lift};

fn identity() -> Acc { return true; }
fn combine(a: Acc, b: Acc) -> Acc { return a & b; }
