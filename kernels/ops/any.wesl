// Whether some element is not zero. NaNs and subnormals are not zero.

import gpureduce::element::Value;
import gpureduce::order::{Key, to_level};

alias Acc = bool;

fn identity() -> Acc { return false; }
fn lift(x: Value, index: u32) -> Acc { return to_level(x) != Key(0); }
fn combine(a: Acc, b: Acc) -> Acc { return a | b; }
