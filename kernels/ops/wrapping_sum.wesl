// `ops.sum` for a scan of integers whose `dtype` is given, in which they wrap.

import gpureduce::element::{Value, add};

fn identity() -> Value { return Value(); }
fn lift(x: Value, index: u32) -> Value { return x; }
fn combine(a: Value, b: Value) -> Value { return add(a, b); }
