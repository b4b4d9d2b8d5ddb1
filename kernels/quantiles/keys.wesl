// Between elements and the keys of a radix selection.

import gpureduce::element::Value;
import gpureduce::quantiles::targets::{RadixKey, Target};
import gpureduce::radix::{sort_key, radix_key, value_of};

// With TOP_K: k.
struct TopJob { wanted: u32 }

var<uniform> top_job: TopJob;

// With TOP_K the order is that of a stable sort, so the index breaks ties.
fn key_of(x: Value, index: u32) -> RadixKey {
    @if(TOP_K) return RadixKey(index, sort_key(x));
    @else return radix_key(x);
}

// The element that a target stands for, after the last pass. A float's short key does not say how the
// driver rounded it, so its witness is used.
fn element_of(nth_target: Target) -> Value {
    @if(CELL_WITNESS) return bitcast<Value>(nth_target.witness);
    @else return value_of(nth_target.prefix);
}
