// Exact sums, as long integers in the words that follow a cell's count.
//
// A sum of floats counts least subnormals, and has words enough for 2³² of the greatest float.
// Unless the terms are FINITE, two more counts come first: of the terms that are +∞, and of those
// that are −∞. A NaN counts as both.

import gpureduce::element::{Value, is_finite};
import gpureduce::float::{is_finite_f32, is_finite_words};
import gpureduce::soft::double;
import gpureduce::soft::exact::{FloatSum, encode_sum, float_sum, nothing_read, read_word};
import gpureduce::soft::number::{DOUBLE, Format, SINGLE, Soft, decode};
import gpureduce::soft::value::{bits_of, exactly};
import gpureduce::soft::words::shift_right;
import gpureduce::privatised::drain::{peek, take};
import gpureduce::privatised::job::WORDS;
import gpureduce::privatised::table::{Place, add, add_carrying, add_digit};
import gpureduce::weight;
import gpureduce::wide;
import gpureduce::wide::Wide;

// The format of the terms. They are the elements, or with WEIGHTED the weights, or with WEIGHTED_VALUES the
// elements times their weights.
@if(WIDE_SUMS) const TERMS = DOUBLE;
@else const TERMS = SINGLE;

const PLUS_INFINITY = 1u;
const MINUS_INFINITY = 2u;
@if(FINITE) const FIRST_WORD = 1u;
@else const FIRST_WORD = 3u;

// Adds a 64-bit integer in two's complement to two words.
fn add_wide(place: Place, word: u32, bits: Wide) {
    var carry = 0u;
    if bits.x != 0u {
        carry = add_digit(place, word, bits.x);
    }
    add_carrying(place, word + 1u, bits.y + (bits.x >> 31u) + carry);
}

// Adds ±digits × 2^bit. Digits are below 2³⁰.
fn add_shifted(place: Place, negative: bool, digits: u32, bit: u32) {
    let signed = select(i32(digits), -i32(digits), negative);
    let high = (signed >> 1u) >> (~bit % 32u);
    add_wide(place, FIRST_WORD + bit / 32u, Wide(bitcast<u32>(signed) << (bit % 32u), bitcast<u32>(high)));
}

fn add_float(place: Place, term: Soft, is_finite_term: bool) {
    @if(!FINITE) if !is_finite_term {
        // An infinity has only its leading digit set, and a NaN has more.
        let is_nan = dot(countOneBits(term.digits), vec2(1u)) > 1u;
        _ = add(place, PLUS_INFINITY, u32(is_nan | !term.negative));
        _ = add(place, MINUS_INFINITY, u32(is_nan | term.negative));
        return;
    }
    let bit = u32(term.exponent - TERMS.least_exponent);
    add_shifted(place, term.negative, term.digits.x % (1u << 27u), bit);
    @if(WIDE_SUMS) add_shifted(place, term.negative, shift_right(term.digits, 27u).x, bit + 27u);
}

fn double_of(x: Value) -> double::F64 {
    @if(VALUE_INTEGER) return double::nearest(exactly(x));
    @elif(VALUE_64) return double::F64(bits_of(x));
    @else return double::F64(gpureduce::convert::double_of_single(x));
}

fn add_to_sum(place: Place, x: Value) {
    @if(WEIGHTED_VALUES) let term = double::multiply(weight::as_double(), double_of(x)).words;
    @elif(WEIGHTED && WIDE_SUMS) let term = weight::as_double().words;
    @if(WEIGHTED && WIDE_SUMS) add_float(place, decode(term, DOUBLE), is_finite_words(term));
    @elif(WEIGHTED) add_float(place, decode(Wide(bitcast<u32>(weight::weight), 0u), SINGLE), is_finite_f32(weight::weight));
    @elif(INTEGER_SUMS) add_wide(place, FIRST_WORD, bits_of(x));
    @else add_float(place, exactly(x), is_finite(x));
}

// Takes what `add_wide` has added to two words.
fn take_wide(channel: u32, cell: u32, word: u32) -> Wide {
    return wide::from_i32(bitcast<i32>(take(channel, cell, word))) + Wide(0u, take(channel, cell, word + 1u));
}

// Takes a cell's sum, as the bits of a 64-bit integer.
@if(INTEGER_SUMS)
fn take_sum(channel: u32, cell: u32, format: Format) -> Wide {
    return take_wide(channel, cell, FIRST_WORD);
}

// Takes a cell's sum, as the bits of the nearest float.
@else
fn take_sum(channel: u32, cell: u32, format: Format) -> Wide {
    return encode_sum(take_floats(channel, cell), format);
}

fn take_floats(channel: u32, cell: u32) -> FloatSum {
    // The sum has the sign of its highest digit that is not zero.
    var negative = false;
    for (var word = FIRST_WORD; word < WORDS; word++) {
        let digit = bitcast<i32>(peek(channel, cell, word));
        negative = select(digit < 0, negative, digit == 0);
    }
    var borrows = false;
    var sum = nothing_read();
    for (var word = FIRST_WORD; word < WORDS; word++) {
        let digit = take(channel, cell, word);
        let magnitude = select(digit, 0u - digit, negative) - u32(borrows);
        borrows = select((bitcast<i32>(digit) < 0) != negative, borrows, digit == 0u);
        sum = read_word(sum, magnitude, TERMS.least_exponent + 32 * i32(word - FIRST_WORD));
    }
    @if(FINITE) return float_sum(sum, negative, false, false);
    @else return float_sum(sum, negative, take(channel, cell, PLUS_INFINITY) != 0u, take(channel, cell, MINUS_INFINITY) != 0u);
}
