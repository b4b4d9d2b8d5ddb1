// The product. That of integers has 64 bits and wraps, as in NumPy.

import gpureduce::element::{Value, is_finite};
import gpureduce::ops::sum;
import gpureduce::real;
import gpureduce::real::{BIAS, multiply, power_of_two, with_exponent_added};
import gpureduce::soft::value::{bits_of, from_bits};
import gpureduce::soft::words::{leading_zeros, shift_left};
import gpureduce::wide;

@if(VALUE_INTEGER) alias Acc = sum::Acc;
// A float is kept as significand * 2^exponent. The device groups factors freely, so a plain partial
// product could overflow although the whole does not.
@else struct Acc { significand: Value, exponent: i32 }

fn identity() -> Acc {
    @if(VALUE_INTEGER) return lift(from_bits(wide::from_u32(1u)), 0u);
    @else return lift(real::one(), 0u);
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_INTEGER) return sum::lift(x, index);
    @else return factor(x);
}

// A subnormal is made a normal number by its bits, since a GPU may take it for zero.
@if(!VALUE_INTEGER)
fn factor(x: Value) -> Acc {
    let bits = bits_of(x);
    @if(VALUE_64) let sign = bits & vec2(0u, 0x80000000u);
    @else let sign = bits & vec2(0x80000000u, 0u);
    // The leading zeros of the least normal number, as 64 bits.
    @if(VALUE_64) let normal_zeros = 11u;
    @else let normal_zeros = 40u;
    let by = max(leading_zeros(bits ^ sign), normal_zeros) - normal_zeros;
    return normalised(from_bits(shift_left(bits ^ sign, by) | sign), -i32(by));
}

fn combine(a: Acc, b: Acc) -> Acc {
    @if(!VALUE_INTEGER) return normalised(multiply(a.significand, b.significand), a.exponent + b.exponent);
    @elif(VALUE_SOFT) return Acc(wide::multiply(a.words, b.words));
    @elif(VALUE_64) return a * b;
    @else return wide::multiply(a, b);
}

@if(VALUE_INTEGER)
fn finish(a: Acc) -> sum::Total {
    return sum::finish(a);
}

// Two exponents of this size still add without wrapping.
const MOST_EXPONENT = 1000000000i;

// Moves a float's exponent out of it. Zeros, infinities and NaN stay as they are.
@if(!VALUE_INTEGER)
fn normalised(x: Value, exponent: i32) -> Acc {
    let biased = real::biased_exponent(x);
    let moved = select(0, biased - BIAS, (biased != 0) & is_finite(x));
    let total = clamp(exponent + moved, -MOST_EXPONENT, MOST_EXPONENT);
    return Acc(with_exponent_added(x, -moved), total);
}

// What the exponent's bits cannot hold is applied by a product, which overflows or rounds properly.
@if(!VALUE_INTEGER)
fn finish(a: Acc) -> Value {
    let size = real::magnitude(a.significand);
    if !is_finite(size) || real::is_zero(size) { return a.significand; }
    let first = clamp(a.exponent, 1 - BIAS, BIAS);
    let rest = power_of_two(clamp(a.exponent - first, 1 - BIAS, BIAS));
    return multiply(with_exponent_added(a.significand, first), rest);
}
