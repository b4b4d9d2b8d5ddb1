// Whether some element is not zero. NaNs and subnormals are not zero.

import gpureduce::element::Value;
import gpureduce::order::{Key, is_same, to_canonical_key};

alias Acc = bool;

fn identity() -> Acc { return false; }
fn lift(x: Value, index: u32) -> Acc { return !is_same(to_canonical_key(x), Key()); }
fn combine(a: Acc, b: Acc) -> Acc { return a | b; }
