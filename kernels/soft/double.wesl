// IEEE 754 float64 for devices that have none: `soft::number` with infinities and NaN.
//
// Each operation rounds to nearest even, as NumPy does, and none loops or branches.

import gpureduce::float::{is_finite_words, is_nan_words};
import gpureduce::soft::number;
import gpureduce::soft::number::{DOUBLE, Soft, aligned, decode, encode, marked, shortened};
import gpureduce::soft::words::{leading_zeros, negated, shift_left};
import gpureduce::wide;
import gpureduce::wide::Wide;

// In a result, it arrives in Python as float64. As a struct, it takes none of WGSL's operators,
// which would act on each word.
struct F64 { words: Wide }

const SIGN = 0x80000000u;
const INFINITY = Wide(0u, 0x7ff00000u);
const NAN = Wide(0u, 0x7ff80000u);

// The bits without the sign. As integers, they are in the order of the magnitudes.
fn magnitude(x: F64) -> Wide {
    return Wide(x.words.x, x.words.y & ~SIGN);
}

fn opposite(x: F64) -> F64 {
    return F64(Wide(x.words.x, x.words.y ^ SIGN));
}

fn is_zero(x: F64) -> bool {
    return wide::is_zero(magnitude(x));
}

fn is_less(a: F64, b: F64) -> bool {
    let left = select(a.words, negated(magnitude(a)), a.words.y >= SIGN);
    let right = select(b.words, negated(magnitude(b)), b.words.y >= SIGN);
    return wide::is_less_signed(left, right) & !is_nan_words(a.words) & !is_nan_words(b.words);
}

// An infinity or a NaN comes out as a number past the finite ones.
fn unpacked(x: F64) -> Soft {
    return decode(x.words, DOUBLE);
}

fn nearest(x: Soft) -> F64 {
    return F64(encode(x, DOUBLE));
}

// The biased exponent less 1, since a normal number's implicit bit adds that 1 back. It is 0 for a subnormal.
fn scale_of(size: Wide) -> u32 {
    return max(size.y >> 20u, 1u) - 1u;
}

fn digits_of(size: Wide) -> Wide {
    return Wide(size.x, size.y - (scale_of(size) << 20u));
}

// A reduction calls this for every element, so it is shorter than `number::sum`: it does not normalise its
// operands.
fn add(a: F64, b: F64) -> F64 {
    let b_leads = wide::is_less(magnitude(a), magnitude(b));
    let large = select(magnitude(a), magnitude(b), b_leads);
    let small = select(magnitude(b), magnitude(a), b_leads);
    let subtracts = (a.words.y ^ b.words.y) >= SIGN;

    // Nine spare bits below the digits serve the rounding, and leave room above for a carry.
    let scale = scale_of(large);
    let term = aligned(shift_left(digits_of(small), 9u), min(scale - scale_of(small), 63u));
    let total = wide::add(shift_left(digits_of(large), 9u), select(term, negated(term), subtracts));
    let by = min(leading_zeros(total) - 1u, scale + 1u);
    // On overflow, the high word is that of infinity or more.
    let size = shortened(shift_left(total, by)) + Wide(0u, (scale + 1u - by) << 20u);

    let cancels = subtracts & wide::is_zero(total);
    let sign = select(a.words.y, b.words.y, b_leads) & SIGN;
    let usual = Wide(size.x, select(size.y | sign, 0u, cancels));
    let is_nan = is_nan_words(large) | cancels;
    let beyond = Wide(0u, select(INFINITY.y | sign, NAN.y, is_nan));
    return F64(select(usual, beyond, (large.y >= INFINITY.y) | ((size.y >= INFINITY.y) & !cancels)));
}

// A product or a quotient. It is `usual`, unless an operand forces it to zero or to infinity. Both at once
// give NaN.
fn unless_forced(usual: Soft, a: F64, b: F64, to_zero: bool, to_infinity: bool) -> F64 {
    let exponent = select(select(usual.exponent, -9999, to_zero), 9999, to_infinity);
    let digits = marked(usual.digits, to_infinity);
    let is_nan = (to_zero & to_infinity) | is_nan_words(a.words) | is_nan_words(b.words);
    return F64(select(nearest(Soft(usual.negative, exponent, digits)).words, NAN, is_nan));
}

fn multiply(a: F64, b: F64) -> F64 {
    let is_finite = is_finite_words(a.words) & is_finite_words(b.words);
    return unless_forced(number::product(unpacked(a), unpacked(b)), a, b, is_zero(a) | is_zero(b), !is_finite);
}

fn divide(a: F64, b: F64) -> F64 {
    let usual = number::quotient(unpacked(a), unpacked(b));
    return unless_forced(usual, a, b, is_zero(a) | !is_finite_words(b.words), is_zero(b) | !is_finite_words(a.words));
}

// The square root of a number that is not negative.
fn root(square: F64) -> F64 {
    let usual = nearest(number::root(unpacked(square)));
    return F64(select(usual.words, square.words, is_zero(square) | !is_finite_words(square.words)));
}
