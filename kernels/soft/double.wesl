// IEEE 754 float64 for devices that have none, with subnormals, infinities and NaN.
//
// All but `root` round to nearest even, as NumPy does. Nothing loops or branches, so compilers can
// fold constant operands away, and lavapipe's limit on a thread's iterations is not used up.
// An operator has many copies of these, so they take far fewer instructions than `soft::number`'s.

import gpureduce::float::{is_finite_words, is_nan_words};
import gpureduce::soft::number::{Soft, marked};
import gpureduce::soft::words::{leading_zeros, negated, shift_left};
import gpureduce::wide;
import gpureduce::wide::Wide;

// In a result, it arrives in Python as float64. As a struct, it takes none of WGSL's operators,
// which would act on each word.
struct F64 { words: Wide }

const SIGN = 0x80000000u;
const INFINITY = Wide(0u, 0x7ff00000u);
const NAN = Wide(0u, 0x7ff80000u);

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

fn digits_of(size: Wide) -> Wide {
    return Wide(size.x, size.y - (scale_of(size) << 20u));
}

// With 56 digits, of which the first is set. For a finite number that is not zero.
fn unpacked(x: F64) -> Soft {
    let size = magnitude(x);
    let digits = digits_of(size);
    let by = leading_zeros(digits) - 8u;
    return Soft(x.words.y >= SIGN, i32(scale_of(size)) - 1074 - i32(by), shift_left(digits, by));
}

// Rounds off ten bits. The digits start at bit 62, unless they are subnormal. On overflow, the high
// word is that of infinity or more.
fn packed(scale: u32, digits: Wide) -> Wide {
    let rounded = wide::add(digits, Wide(0x1ffu + ((digits.x >> 10u) & 1u), 0u));
    return Wide((rounded.x >> 10u) | (rounded.y << 22u), (rounded.y >> 10u) + (scale << 20u));
}

// Shifts right by less than 64, and marks the result if that loses bits.
fn aligned(digits: Wide, by: u32) -> Wide {
    let near = select(digits, Wide(digits.y, 0u), by >= 32u);
    let spilled = (near << vec2(1u)) << vec2(~by % 32u);
    let kept = (near >> vec2(by % 32u)) | Wide(spilled.y, 0u);
    return marked(kept, (spilled.x | select(0u, digits.x, by >= 32u)) != 0u);
}

fn nearest(x: Soft) -> F64 {
    let by = leading_zeros(x.digits);
    let scale = select(x.exponent - i32(by) + 1085, 0, by == 64u);
    let digits = aligned(shift_left(x.digits, by), u32(clamp(1 - scale, 1, 63)));
    let size = packed(u32(clamp(scale, 0, 2046)), digits);
    return F64(select(size, INFINITY, size.y >= INFINITY.y) | Wide(0u, select(0u, SIGN, x.negative)));
}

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
    let size = packed(scale + 1u - by, shift_left(total, by));

    let cancels = subtracts & wide::is_zero(total);
    let sign = select(a.words.y, b.words.y, b_leads) & SIGN;
    let usual = Wide(size.x, select(size.y | sign, 0u, cancels));
    let is_nan = is_nan_words(large) | cancels;
    let beyond = Wide(0u, select(INFINITY.y | sign, NAN.y, is_nan));
    return F64(select(usual, beyond, (large.y >= INFINITY.y) | ((size.y >= INFINITY.y) & !cancels)));
}

// A product or a quotient: `usual`, unless an operand forces it to zero, to infinity, or to both.
fn unless_forced(usual: Soft, a: F64, b: F64, to_zero: bool, to_infinity: bool) -> F64 {
    let exponent = select(select(usual.exponent, -9999, to_zero), 9999, to_infinity);
    let digits = marked(usual.digits, to_infinity);
    let is_nan = (to_zero & to_infinity) | is_nan_words(a.words) | is_nan_words(b.words);
    return F64(select(nearest(Soft(usual.negative, exponent, digits)).words, NAN, is_nan));
}

// Four pieces of 14 bits, the lowest first. Four products of such pieces add up within a word.
fn pieces_of(digits: Wide) -> vec4u {
    return vec4(digits.x, digits.x >> 14u, (digits.x >> 28u) | (digits.y << 4u), digits.y >> 10u) & vec4(0x3fffu);
}

fn multiply(a: F64, b: F64) -> F64 {
    let first = unpacked(a);
    let second = unpacked(b);
    let x = pieces_of(first.digits);
    let y = pieces_of(second.digits);
    // The columns of a long multiplication, each with the carry from the one before.
    let c0 = x.x * y.x;
    let c1 = dot(x.xy, y.yx) + (c0 >> 14u);
    let c2 = dot(x.xyz, y.zyx) + (c1 >> 14u);
    let c3 = dot(x, y.wzyx) + (c2 >> 14u);
    let c4 = dot(x.yzw, y.wzy) + (c3 >> 14u);
    let c5 = dot(x.zw, y.wz) + (c4 >> 14u);
    let c6 = x.w * y.w + (c5 >> 14u);
    let upper = Wide((c4 & 0x3fffu) | ((c5 & 0x3fffu) << 14u) | (c6 << 28u), c6 >> 4u);
    let digits = marked(upper, ((c0 | c1 | c2 | c3) & 0x3fffu) != 0u);
    let product = Soft(first.negative != second.negative, first.exponent + second.exponent + 56, digits);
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
    let x = unpacked(a);
    let y = unpacked(b);
    // The first digit is set already, unless the divisor is zero.
    let divisor = y.digits | Wide(0u, 1u << 23u);
    let half = divide_further(divide_further(Division(Wide(), x.digits), divisor), divisor);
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
    let x = unpacked(square);
    let leading = f32(x.digits.y) * f32(1 + (x.exponent & 1));
    let guess = nearest(Soft(false, (x.exponent >> 1u) - 2, wide::from_u32(u32(sqrt(leading) * 0x1p18f))));
    let found = improved(improved(guess, square), square);
    return F64(select(found.words, square.words, is_zero(square) | !is_finite_words(square.words)));
}
