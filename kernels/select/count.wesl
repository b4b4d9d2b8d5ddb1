// The operator of Select's scan. How many were selected before an element is its place.

import gpureduce::element::Value;

fn identity() -> u32 { return 0u; }
fn lift(x: Value, index: u32) -> u32 { return 1u; }
fn combine(a: u32, b: u32) -> u32 { return a + b; }
