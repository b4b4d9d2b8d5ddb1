// Converts elements to the keys of a radix selection, and back.

import gpureduce::element::Value;
import gpureduce::quantiles::targets::{RadixKey, Target};
import gpureduce::radix::{sort_key, radix_key, value_of};

// With TOP_K, `wanted` is k.
struct TopJob { wanted: u32 }

var<uniform> top_job: TopJob;

// With TOP_K the order is that of a stable sort, so the index breaks ties.
fn key_of(x: Value, index: u32) -> RadixKey {
    @if(TOP_K) return RadixKey(index, sort_key(x));
    @else return radix_key(x);
}

// The element that a target stands for, after the last pass. The short key of a float does not say how the
// driver rounded that float, so then the target keeps the element's own bits as a witness.
fn element_of(nth_target: Target) -> Value {
    @if(CELL_WITNESS) return bitcast<Value>(nth_target.witness);
    @else return value_of(nth_target.prefix);
}
