// Between elements and the codes of a radix selection.

import gpureduce::element::Value;
import gpureduce::quantiles::targets::{Code, Target};
import gpureduce::radix::{sort_key, radix_key, value_of};

// With TOP: k.
struct TopJob { wanted: u32 }

var<uniform> top_job: TopJob;

// With TOP the order is that of a stable sort, so the index breaks ties.
fn code_of(x: Value, index: u32) -> Code {
    @if(TOP) return Code(index, sort_key(x));
    @else return radix_key(x);
}

// The element that a target stands for, after the last pass. A float's short code does not say how the
// driver rounded it, so its witness is used.
fn element_of(nth_target: Target) -> Value {
    @if(CELL_WITNESS) return bitcast<Value>(nth_target.witness);
    @else return value_of(nth_target.prefix);
}
