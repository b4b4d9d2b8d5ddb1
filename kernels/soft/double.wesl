// IEEE 754 float64 for devices that have none, with subnormals, infinities and NaN.
//
// All but `root` round to nearest even, as NumPy does. Nothing loops or branches, so compilers can
// fold constant operands away, and lavapipe's limit on a thread's iterations is not used up.

import gpureduce::float::{is_finite_words, is_nan_words};
import gpureduce::soft::number;
import gpureduce::soft::number::{DOUBLE, Soft, decode, encode, marked, normalised};
import gpureduce::soft::words::{leading_zeros, negated, shift_left, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

// In a result, it arrives in Python as float64. As a struct, it takes none of WGSL's operators,
// which would act on each word.
struct F64 { words: Wide }

const SIGN = 0x80000000u;
const INFINITY = Wide(0u, 0x7ff00000u);
const NAN = Wide(0u, 0x7ff80000u);

fn nearest(x: Soft) -> F64 {
    return F64(encode(x, DOUBLE));
}

// Its bits, which are in the order of the magnitudes.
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

// The exponent's bits, less the one that a normal number's implicit bit adds to them.
fn scale_of(size: Wide) -> u32 {
    return max(size.y >> 20u, 1u) - 1u;
}

// With nine spare bits below, for rounding, and two above, for a carry.
fn digits_of(size: Wide) -> Wide {
    return shift_left(Wide(size.x, size.y - (scale_of(size) << 20u)), 9u);
}

// Shifts right by less than 64, and marks the result if that loses bits.
fn aligned(digits: Wide, by: u32) -> Wide {
    let near = select(digits, Wide(digits.y, 0u), by >= 32u);
    let spilled = (near << vec2(1u)) << vec2(~by % 32u);
    let kept = (near >> vec2(by % 32u)) | Wide(spilled.y, 0u);
    return marked(kept, (spilled.x | select(0u, digits.x, by >= 32u)) != 0u);
}

// A sum runs this for each element, so it works on the bits as they are. Going through
// `number::add` would take several times the instructions.
fn add(a: F64, b: F64) -> F64 {
    let b_leads = wide::is_less(magnitude(a), magnitude(b));
    let large = select(magnitude(a), magnitude(b), b_leads);
    let small = select(magnitude(b), magnitude(a), b_leads);
    let subtracts = (a.words.y ^ b.words.y) >= SIGN;

    let term = aligned(digits_of(small), min(scale_of(large) - scale_of(small), 63u));
    let total = wide::add(digits_of(large), select(term, negated(term), subtracts));
    // The leading bit goes to bit 62, unless the sum is subnormal.
    let by = min(leading_zeros(total) - 1u, scale_of(large) + 1u);
    let digits = shift_left(total, by);
    let rounded = shift_right(wide::add(digits, Wide(0x1ffu + ((digits.x >> 10u) & 1u), 0u)), 10u);
    let high = rounded.y + ((scale_of(large) + 1u - by) << 20u);

    let cancels = subtracts & wide::is_zero(total);
    let sign = select(a.words.y, b.words.y, b_leads) & SIGN;
    let usual = Wide(rounded.x, select(high | sign, 0u, cancels));
    let is_nan = is_nan_words(large) | cancels;
    let beyond = Wide(0u, select(INFINITY.y | sign, NAN.y, is_nan));
    return F64(select(usual, beyond, (large.y >= INFINITY.y) | ((high >= INFINITY.y) & !cancels)));
}

// A product or a quotient: `usual`, unless an operand forces it to zero, to infinity, or to both.
fn unless_forced(usual: Soft, a: F64, b: F64, to_zero: bool, to_infinity: bool) -> F64 {
    let forced = select(Wide(), INFINITY, to_infinity) | Wide(0u, (a.words.y ^ b.words.y) & SIGN);
    let is_nan = (to_zero & to_infinity) | is_nan_words(a.words) | is_nan_words(b.words);
    return F64(select(select(nearest(usual).words, forced, to_zero | to_infinity), NAN, is_nan));
}

fn multiply(a: F64, b: F64) -> F64 {
    let product = number::unrounded_product(decode(a.words, DOUBLE), decode(b.words, DOUBLE));
    let is_finite = is_finite_words(a.words) & is_finite_words(b.words);
    return unless_forced(product, a, b, is_zero(a) | is_zero(b), !is_finite);
}

// A long division under way. The remainder is less than twice the divisor.
struct Division { quotient: Wide, remainder: Wide }

fn roughly(x: Wide) -> f32 {
    return f32(x.y) * 0x1p32f + f32(x.x);
}

// Finds 14 more bits. A float32 guesses them, erring low by far more than any driver's rounding.
// The new remainder fits 64 bits, so it is right although its terms wrap.
fn divide_further(so_far: Division, divisor: Wide) -> Division {
    let guess = wide::from_u32(u32(roughly(so_far.remainder) * (16383.875 / roughly(divisor))));
    return Division(
        wide::add(shift_left(so_far.quotient, 14u), guess),
        wide::add(shift_left(so_far.remainder, 14u), negated(wide::multiply(guess, divisor))),
    );
}

fn divide(a: F64, b: F64) -> F64 {
    let x = normalised(decode(a.words, DOUBLE));
    let y = normalised(decode(b.words, DOUBLE));
    // The leading bit is set already, unless the divisor is zero.
    let divisor = shift_right(y.digits, 11u) | Wide(0u, 1u << 20u);
    let half = divide_further(divide_further(Division(Wide(), shift_right(x.digits, 11u)), divisor), divisor);
    let whole = divide_further(divide_further(half, divisor), divisor);
    let is_short = !wide::is_less(whole.remainder, divisor);
    let is_exact = wide::is_zero(whole.remainder) | all(whole.remainder == divisor);
    let digits = marked(wide::add(whole.quotient, wide::from_u32(u32(is_short))), !is_exact);
    let quotient = Soft(x.negative != y.negative, x.exponent - y.exponent - 56, digits);
    return unless_forced(quotient, a, b, is_zero(a) | !is_finite_words(b.words), is_zero(b) | !is_finite_words(a.words));
}

// A step of Heron's method, which doubles the right digits of a guess at the root.
fn improved(guess: F64, square: F64) -> F64 {
    return F64(add(guess, divide(square, guess)).words - Wide(0u, 1u << 20u));
}

// The square root of a number that is not negative, to within one in the last place.
fn root(square: F64) -> F64 {
    let x = normalised(decode(square.words, DOUBLE));
    let leading = f32(x.digits.y) * f32(1 + (x.exponent & 1));
    let guess = nearest(Soft(false, (x.exponent >> 1u) + 2, wide::from_u32(u32(sqrt(leading) * 0x1p14f))));
    let found = improved(improved(guess, square), square);
    return F64(select(found.words, square.words, is_zero(square) | !is_finite_words(square.words)));
}
