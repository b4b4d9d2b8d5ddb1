// The exact sum, rounded once to float64. As in `math.fsum`, a 64-bit integer is first made a float64.
//
// The accumulator is a long integer in two's complement, which counts least subnormals. It has room
// for 2⁴⁵ of the greatest float. Its words are added in straight-line code, to stay in registers.

import gpureduce::element::{Value, is_finite, is_nan};
import gpureduce::soft::double::F64;
import gpureduce::soft::exact::{encode_sum, float_sum, nothing_read, read_word};
import gpureduce::soft::number::{DOUBLE, SINGLE, rounded};
import gpureduce::soft::value::exactly;
import gpureduce::soft::words::{negated, shift_left};
import gpureduce::wide::Wide;

@if(VALUE_64 && !VALUE_INTEGER) const LEAST_EXPONENT = DOUBLE.least_exponent;
@else const LEAST_EXPONENT = SINGLE.least_exponent;

@if(VALUE_64 && !VALUE_INTEGER) const ROWS = 17u;
@else const ROWS = 3u;

// The lowest word is first. The very last word is no part of the integer. Its two bits say that a term was
// +∞, and that a term was −∞. A NaN sets both.
alias Acc = array<vec4u, ROWS>;
const PLUS_INFINITY = 1u;
const MINUS_INFINITY = 2u;

fn identity() -> Acc {
    return Acc();
}

// A signed number of three words, which start at the word `first` of a long integer.
struct Term { words: vec3u, first: u32 }

fn row_of(term: Term, row: u32) -> vec4u {
    let place = 4u * row + vec4(0u, 1u, 2u, 3u);
    let first = vec4(term.first);
    let sign = vec4(bitcast<u32>(bitcast<i32>(term.words.z) >> 31u));
    let outside = select(sign, vec4u(), place < first);
    let upper = select(select(outside, term.words.zzzz, place - 2u == first), term.words.yyyy, place - 1u == first);
    return select(upper, term.words.xxxx, place == first);
}

// The accumulator for `digits`, a signed 64-bit integer, times 2^bit least subnormals. If `infinities` has a
// bit set, the digits do not matter.
fn shifted(digits: Wide, bit: u32, infinities: u32) -> Acc {
    let top = (bitcast<i32>(digits.y) >> 1u) >> (~bit % 32u);
    let t = Term(vec3(shift_left(digits, bit % 32u), bitcast<u32>(top)), bit / 32u);
    let last = vec4(row_of(t, ROWS - 1u).xyz, infinities);
    @if(VALUE_64 && !VALUE_INTEGER) return Acc(
        row_of(t, 0u), row_of(t, 1u), row_of(t, 2u), row_of(t, 3u), row_of(t, 4u), row_of(t, 5u), row_of(t, 6u), row_of(t, 7u),
        row_of(t, 8u), row_of(t, 9u), row_of(t, 10u), row_of(t, 11u), row_of(t, 12u), row_of(t, 13u), row_of(t, 14u), row_of(t, 15u),
        last,
    );
    @else return Acc(row_of(t, 0u), row_of(t, 1u), last);
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_64 && VALUE_INTEGER) let term = rounded(exactly(x), DOUBLE);
    @else let term = exactly(x);
    let digits = select(term.digits, negated(term.digits), term.negative);
    let infinities = select(select(PLUS_INFINITY, MINUS_INFINITY, term.negative), PLUS_INFINITY | MINUS_INFINITY, is_nan(x));
    return shifted(digits, u32(max(term.exponent - LEAST_EXPONENT, 0)), select(infinities, 0u, is_finite(x)));
}

fn add_word(a: u32, b: u32, carry: ptr<function, bool>) -> u32 {
    let sum = a + b + u32(*carry);
    *carry = (sum < a) | (*carry & (sum == a));
    return sum;
}

fn add_row(a: vec4u, b: vec4u, carry: ptr<function, bool>) -> vec4u {
    return vec4(add_word(a.x, b.x, carry), add_word(a.y, b.y, carry), add_word(a.z, b.z, carry), add_word(a.w, b.w, carry));
}

fn add_last_row(a: vec4u, b: vec4u, carry: ptr<function, bool>) -> vec4u {
    return vec4(add_row(a, b, carry).xyz, a.w | b.w);
}

@if(VALUE_64 && !VALUE_INTEGER)
fn add_many_rows(a: Acc, b: Acc, c: ptr<function, bool>) -> Acc {
    return Acc(
        add_row(a[0], b[0], c), add_row(a[1], b[1], c), add_row(a[2], b[2], c), add_row(a[3], b[3], c),
        add_row(a[4], b[4], c), add_row(a[5], b[5], c), add_row(a[6], b[6], c), add_row(a[7], b[7], c),
        add_row(a[8], b[8], c), add_row(a[9], b[9], c), add_row(a[10], b[10], c), add_row(a[11], b[11], c),
        add_row(a[12], b[12], c), add_row(a[13], b[13], c), add_row(a[14], b[14], c), add_row(a[15], b[15], c),
        add_last_row(a[16], b[16], c),
    );
}

fn combine(a: Acc, b: Acc) -> Acc {
    var carry = false;
    @if(VALUE_64 && !VALUE_INTEGER) return add_many_rows(a, b, &carry);
    @else return Acc(add_row(a[0], b[0], &carry), add_row(a[1], b[1], &carry), add_last_row(a[2], b[2], &carry));
}

fn finish(a: Acc) -> F64 {
    var rows = a;
    let negative = a[ROWS - 1u].z >= 0x80000000u;
    var carry = negative;
    var magnitude = nothing_read();
    for (var k = 0u; k < 4u * ROWS - 1u; k++) {
        let word = rows[k / 4u][k % 4u];
        magnitude = read_word(magnitude, add_word(select(word, ~word, negative), 0u, &carry), LEAST_EXPONENT + 32 * i32(k));
    }
    let infinities = a[ROWS - 1u].w;
    return F64(encode_sum(float_sum(magnitude, negative, (infinities & PLUS_INFINITY) != 0u, (infinities & MINUS_INFINITY) != 0u), DOUBLE));
}
