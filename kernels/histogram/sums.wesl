// Exact sums, as two's complement integers in the words that follow a cell's count.
//
// A sum of floats counts least subnormals, and has words enough for 2³² of the greatest float.
//
// Weights need not be finite. So with WEIGHTED, a cell starts with two other counts: of the terms
// that are +∞, and of those that are −∞. A NaN counts as both.

import gpureduce::element::{Value, real_is_finite, to_real};
import gpureduce::soft::number::{DOUBLE, encode, from_three_words};
import gpureduce::soft::value::{FORMAT, exactly};
import gpureduce::soft::words::{shift_left, shift_right};
import gpureduce::tally::drain::take;
import gpureduce::tally::job::WORDS;
import gpureduce::tally::table::{Place, add, add_carrying};
import gpureduce::weight::weight;
import gpureduce::wide::Wide;

// With WEIGHTED the terms are the weights, or with WEIGHTED_VALUES their products.
@if(WEIGHTED) const TERMS = gpureduce::weight::FORMAT;
@else const TERMS = FORMAT;

@if(WEIGHTED) const FIRST_WORD = 2u;
@else const FIRST_WORD = 1u;

fn add_to_sum(place: Place, x: Value) {
    @if(WEIGHTED_VALUES) let real = gpureduce::real::multiply(weight, to_real(x));
    @elif(WEIGHTED) let real = weight;
    @if(WEIGHTED) let term = gpureduce::weight::exactly(real);
    @else let term = exactly(x);
    @if(WEIGHTED) if !real_is_finite(real) {
        // Of an infinity's digits, only the leading one is set.
        let is_nan = dot(countOneBits(term.digits), vec2(1u)) > 1u;
        _ = add(place, 0u, u32(is_nan | !term.negative));
        _ = add(place, 1u, u32(is_nan | term.negative));
        return;
    }
    @if(INTEGER_SUMS) let bit = 0u;
    @else let bit = u32(term.exponent - TERMS.least_exponent);
    let word = FIRST_WORD + bit / 32u;
    let parts = shift_left(term.digits, bit % 32u);
    add_carrying(place, word, parts.x, term.negative);
    @if(WIDE_SUMS || !INTEGER_SUMS) add_carrying(place, word + 1u, parts.y, term.negative);
    @if(WIDE_SUMS && !INTEGER_SUMS) {
        add_carrying(place, word + 2u, shift_right(term.digits, 64u - bit % 32u).x, term.negative);
    }
}

// The bits of a 64-bit integer.
@if(INTEGER_SUMS)
fn take_sum(channel: u32, bin: u32) -> Wide {
    return Wide(take(channel, bin, 1u), take(channel, bin, 2u));
}

// The bits of the nearest float64.
@else
fn take_sum(channel: u32, bin: u32) -> Wide {
    let top = take(channel, bin, WORDS - 1u);
    let negative = top >= 0x80000000u;
    var carry = negative;
    // The latest three words of the magnitude, and whether any before them was set.
    var recent = vec3u();
    var inexact = false;
    var sum = from_three_words(0, Wide(), 0u, false);
    for (var word = FIRST_WORD; word < WORDS; word++) {
        let held = select(take(channel, bin, word), top, word == WORDS - 1u);
        let magnitude = select(held, ~held + u32(carry), negative);
        carry = carry && held == 0u;
        inexact = inexact || recent.x != 0u;
        recent = vec3(recent.yz, magnitude);
        if magnitude != 0u {
            let exponent = TERMS.least_exponent + 32 * (i32(word - FIRST_WORD) - 1);
            sum = from_three_words(exponent, recent.yz, recent.x, inexact);
        }
    }
    sum.negative = negative;
    @if(WEIGHTED) {
        let rises = take(channel, bin, 0u) != 0u;
        let falls = take(channel, bin, 1u) != 0u;
        if rises | falls {
            return Wide(0u, select(select(0xfff00000u, 0x7ff00000u, rises), 0x7ff80000u, rises & falls));
        }
    }
    return encode(sum, DOUBLE);
}
