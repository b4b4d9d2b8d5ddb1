// `ops.sum` for a scan, whose outputs have the elements' type: integers wrap.

import gpureduce::element::{Value, add};

fn identity() -> Value { return Value(); }
fn lift(x: Value, index: u32) -> Value { return x; }
fn combine(a: Value, b: Value) -> Value { return add(a, b); }
