// The product. A product of integers has 64 bits and wraps, as in NumPy.

import gpureduce::element::Value;
import gpureduce::ops::sum;
import gpureduce::{real, scaled, wide};
import gpureduce::soft::value::{bits_of, from_bits};
import gpureduce::soft::words::{leading_zeros, shift_left};

@if(VALUE_INTEGER) alias Acc = sum::Acc;
// The device groups factors freely, so a plain partial product could overflow although the whole does not.
@else alias Acc = scaled::Scaled;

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
    return scaled::of_real(from_bits(shift_left(bits ^ sign, by) | sign), -i32(by));
}

fn combine(a: Acc, b: Acc) -> Acc {
    @if(!VALUE_INTEGER) return scaled::multiply(a, b);
    @elif(VALUE_SOFT) return Acc(wide::multiply(a.words, b.words));
    @elif(VALUE_64) return a * b;
    @else return wide::multiply(a, b);
}

@if(VALUE_INTEGER)
fn finish(a: Acc) -> sum::Total {
    return sum::finish(a);
}

@if(!VALUE_INTEGER)
fn finish(a: Acc) -> Value {
    return scaled::to_real(a);
}
