// Converts numbers on any device. A number of 64 bits comes and goes as its two words.

import gpureduce::float::{is_finite_f32, is_nan_f32, is_nan_words};
import gpureduce::soft::double;
import gpureduce::soft::number::{DOUBLE, SINGLE, Soft, decode, encode, from_signed};
import gpureduce::soft::words::{negated, shift_left, shift_right};
import gpureduce::wide::{Wide, is_less};

const SIGN = 0x80000000u;

fn double_of_single(x: f32) -> Wide {
    let bits = bitcast<u32>(x);
    let beyond = select(double::INFINITY | Wide(0u, bits & SIGN), double::NAN, is_nan_f32(x));
    return select(beyond, double::nearest(decode(Wide(bits, 0u), SINGLE)).words, is_finite_f32(x));
}

fn single_of_double(words: Wide) -> f32 {
    return bitcast<f32>(select(encode(decode(words, DOUBLE), SINGLE).x, 0x7fc00000u, is_nan_words(words)));
}

fn exact_integer(words: Wide, is_signed: bool) -> Soft {
    let signed = from_signed(words);
    return Soft(signed.negative & is_signed, 0, select(words, signed.digits, is_signed));
}

fn double_of_integer(words: Wide, is_signed: bool) -> Wide {
    return double::nearest(exact_integer(words, is_signed)).words;
}

fn single_of_integer(words: Wide, is_signed: bool) -> f32 {
    return bitcast<f32>(encode(exact_integer(words, is_signed), SINGLE).x);
}

// The nearest integer from `least`, which is signed and at most 0, to `greatest`, which is unsigned.
fn clamped(x: Soft, least: Wide, greatest: Wide) -> Wide {
    let most = select(greatest, negated(least), x.negative);
    let size = select(x.digits, most, is_less(most, x.digits));
    return select(size, negated(size), x.negative);
}

// A float64 without its fraction. A number that is too large has all digits set, and NaN gives 0.
fn truncated(words: Wide) -> Soft {
    let x = decode(words, DOUBLE);
    var digits = select(shift_right(x.digits, u32(-x.exponent)), shift_left(x.digits, u32(x.exponent) % 64u), x.exponent > 0);
    digits = select(digits, ~Wide(), x.exponent > 11);
    return Soft(x.negative, 0, select(digits, Wide(), is_nan_words(words)));
}

// The next three round float32 to the 16-bit floats: to the nearest, ties to even. `pack2x16float` would
// leave both the rounding and overflow to the driver.
fn shift_rounding(bits: u32, shift: u32) -> u32 {
    return (bits + (1u << (shift - 1u)) - 1u + ((bits >> shift) & 1u)) >> shift;
}

fn to_bfloat16(bits: u32) -> u32 {
    return select(shift_rounding(bits, 16u), 0x7fc0u, (bits & 0x7fffffffu) > 0x7f800000u);
}

fn to_float16(bits: u32) -> u32 {
    let sign = (bits >> 16u) & 0x8000u;
    let magnitude = bits & 0x7fffffffu;
    let exponent = magnitude >> 23u;
    if magnitude > 0x7f800000u {
        return 0x7e00u;
    }
    // The exponents' biases differ by 112.
    if exponent > 112u {
        return sign | min(shift_rounding(magnitude - (112u << 23u), 13u), 0x7c00u);
    }
    return sign | shift_rounding((magnitude & 0x7fffffu) | 0x800000u, min(126u - exponent, 31u));
}
