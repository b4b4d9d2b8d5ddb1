// Rounds an exact sum, which is a long integer, to a float.

import gpureduce::soft::number::{Format, Soft, encode, from_three_words};
import gpureduce::soft::words::shift_right;
import gpureduce::wide::Wide;

// A magnitude that is read a word at a time, from the lowest up.
struct Reading {
    // The latest three words, and whether any before them was set.
    recent: vec3u,
    inexact: bool,
    // The magnitude so far, with enough digits to be rounded.
    number: Soft,
}

fn nothing_read() -> Reading {
    return Reading(vec3u(), false, Soft(false, 0, Wide()));
}

// The word's lowest bit stands for 2^exponent.
fn read_word(before: Reading, word: u32, exponent: i32) -> Reading {
    var after = Reading(vec3(before.recent.yz, word), before.inexact || before.recent.x != 0u, before.number);
    if word != 0u {
        after.number = from_three_words(exponent - 32, after.recent.yz, after.recent.x, after.inexact);
    }
    return after;
}

// With `is_nan`, the number means nothing. An infinity is a number beyond every format.
struct FloatSum { number: Soft, is_nan: bool }

// `has_plus_infinity` says that a term was +∞, and `has_minus_infinity` that a term was −∞. A NaN sets both.
fn float_sum(magnitude: Reading, negative: bool, has_plus_infinity: bool, has_minus_infinity: bool) -> FloatSum {
    if has_plus_infinity | has_minus_infinity {
        return FloatSum(Soft(!has_plus_infinity, 4096, Wide(1u, 0u)), has_plus_infinity & has_minus_infinity);
    }
    return FloatSum(Soft(negative, magnitude.number.exponent, magnitude.number.digits), false);
}

fn encode_sum(sum: FloatSum, format: Format) -> Wide {
    let bits = encode(sum.number, format);
    // The bit below an infinity's exponent makes it NaN.
    return select(bits, shift_right(bits, 1u) | bits, sum.is_nan);
}
