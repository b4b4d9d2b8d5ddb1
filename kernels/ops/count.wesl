// The number of selected elements.

import gpureduce::element::Value;
import gpureduce::wide;

alias Acc = wide::Wide;

fn identity() -> Acc { return Acc(); }
fn lift(x: Value, index: u32) -> Acc { return wide::from_u32(1u); }
fn combine(a: Acc, b: Acc) -> Acc { return wide::add(a, b); }
fn finish(a: Acc) -> wide::I64 { return wide::I64(a); }
