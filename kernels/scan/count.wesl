// A 32-bit count: the operator of Select's scan, and of the kernels that scan counts of their own.

import gpureduce::element::Value;

alias Acc = u32;

fn identity() -> u32 { return 0u; }
fn lift(x: Value, index: u32) -> u32 { return 1u; }
fn combine(a: u32, b: u32) -> u32 { return a + b; }
