// The product. That of integers has 64 bits and wraps, as in NumPy.

import gpureduce::element::{Value, is_finite};
import gpureduce::ops::sum;
import gpureduce::wide;

@if(VALUE_INTEGER) alias Acc = sum::Acc;
// A float is kept as significand * 2^exponent. The device groups factors freely, so a plain partial
// product could overflow although the whole does not.
@else struct Acc { significand: Value, exponent: i32 }

fn identity() -> Acc {
    return lift(Value(1), 0u);
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_INTEGER) return sum::lift(x, index);
    @else return normalised(x, 0);
}

fn combine(a: Acc, b: Acc) -> Acc {
    @if(!VALUE_INTEGER) return normalised(a.significand * b.significand, a.exponent + b.exponent);
    @elif(VALUE_64) return a * b;
    @else return wide::multiply(a, b);
}

@if(VALUE_INTEGER)
fn finish(a: Acc) -> sum::Total {
    return sum::finish(a);
}

@if(VALUE_64) alias Bits = u64;
@else alias Bits = u32;

@if(VALUE_64) const FRACTION_BITS = 52u;
@else const FRACTION_BITS = 23u;

@if(VALUE_64) const BIAS = 1023i;
@else const BIAS = 127i;

// Two exponents of this size still add without wrapping.
const MOST_EXPONENT = 1000000000i;

// Moves a float's exponent out of it. Zeros, subnormals, infinities and NaN stay as they are.
@if(!VALUE_INTEGER)
fn normalised(x: Value, exponent: i32) -> Acc {
    let bits = bitcast<Bits>(x);
    let biased = i32(u32(bits >> FRACTION_BITS)) & (2 * BIAS + 1);
    let moved = select(0, biased - BIAS, (biased != 0) & is_finite(x));
    let total = clamp(exponent + moved, -MOST_EXPONENT, MOST_EXPONENT);
    return Acc(with_exponent_added(x, -moved), total);
}

// For a result that is a normal number. A negative `added` wraps into place.
@if(!VALUE_INTEGER)
fn with_exponent_added(x: Value, added: i32) -> Value {
    return bitcast<Value>(bitcast<Bits>(x) + (Bits(bitcast<u32>(added)) << FRACTION_BITS));
}

// What the exponent's bits cannot hold is applied by a product, which overflows or rounds properly.
@if(!VALUE_INTEGER)
fn finish(a: Acc) -> Value {
    let size = abs(a.significand);
    if !is_finite(size) || size == 0.0 { return a.significand; }
    let first = clamp(a.exponent, 1 - BIAS, BIAS);
    let rest = with_exponent_added(1.0, clamp(a.exponent - first, 1 - BIAS, BIAS));
    // A subnormal has no exponent to add to.
    if size < 1.0 { return a.significand * with_exponent_added(1.0, first) * rest; }
    return with_exponent_added(a.significand, first) * rest;
}
