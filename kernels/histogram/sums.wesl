// Exact sums, as two's complement integers in the words that follow a cell's count.
//
// A sum of floats counts least subnormals, and has words enough for 2³² of the greatest float.

import gpureduce::element::{Value, to_real};
import gpureduce::soft::number::{DOUBLE, encode, from_three_words};
import gpureduce::soft::value::{FORMAT, exactly};
import gpureduce::soft::words::{shift_left, shift_right};
import gpureduce::tally::drain::take;
import gpureduce::tally::job::WORDS;
import gpureduce::tally::table::{Place, add_carrying};
import gpureduce::weight::weight;
import gpureduce::wide::Wide;

// With WEIGHTED the terms are the weights, or with WEIGHTED_VALUES their products.
@if(WEIGHTED) const TERMS = gpureduce::weight::FORMAT;
@else const TERMS = FORMAT;

fn add_to_sum(place: Place, x: Value) {
    @if(WEIGHTED_VALUES) let term = gpureduce::weight::exactly(gpureduce::real::multiply(weight, to_real(x)));
    @elif(WEIGHTED) let term = gpureduce::weight::exactly(weight);
    @else let term = exactly(x);
    @if(INTEGER_SUMS) let bit = 0u;
    @else let bit = u32(term.exponent - TERMS.least_exponent);
    let word = 1u + bit / 32u;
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
    for (var word = 1u; word < WORDS; word++) {
        let held = select(take(channel, bin, word), top, word == WORDS - 1u);
        let magnitude = select(held, ~held + u32(carry), negative);
        carry = carry && held == 0u;
        inexact = inexact || recent.x != 0u;
        recent = vec3(recent.yz, magnitude);
        if magnitude != 0u {
            let exponent = TERMS.least_exponent + 32 * (i32(word) - 2);
            sum = from_three_words(exponent, recent.yz, recent.x, inexact);
        }
    }
    sum.negative = negative;
    return encode(sum, DOUBLE);
}
