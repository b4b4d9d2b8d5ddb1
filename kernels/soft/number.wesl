// Floating-point arithmetic in integers.
//
// GPUs may lack float64, flush subnormals and divide inexactly, so this module does float64's
// arithmetic on such devices, and decides bin edges and ranks on all. Its numbers neither overflow
// nor underflow. `sum`, `product`, `quotient` and `root` keep more digits than a float64 has, and
// `rounded` or `encode` then rounds to nearest even. They do not loop, so that compilers can fold
// constant operands away.

import gpureduce::soft::words::{leading_zeros, loses_bits, negated, roughly, shift_left, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

// ±digits × 2^exponent. A result rounds exactly if its operands have at most 53 significant bits.
struct Soft { negative: bool, exponent: i32, digits: Wide }

// An IEEE 754 format. Its least subnormal is 2^least_exponent.
struct Format { significant_bits: u32, exponent_bits: u32, least_exponent: i32 }

const SINGLE = Format(24u, 8u, -149);
const DOUBLE = Format(53u, 11u, -1074);

fn from_count(count: u32) -> Soft {
    return Soft(false, 0, wide::from_u32(count));
}

fn from_signed(bits: Wide) -> Soft {
    let negative = bits.y >= 0x80000000u;
    return Soft(negative, 0, select(bits, negated(bits), negative));
}

fn one_half() -> Soft {
    return Soft(false, -1, wide::from_u32(1u));
}

fn is_zero(x: Soft) -> bool {
    return wide::is_zero(x.digits);
}

// With the top bit of the digits set. Zero gets an exponent below all others.
fn normalised(x: Soft) -> Soft {
    let by = leading_zeros(x.digits) % 64u;
    return Soft(x.negative, select(x.exponent - i32(by), -100000, is_zero(x)), shift_left(x.digits, by));
}

// Sets the last bit if bits below it were lost. This *sticky bit* is all that rounding needs to know of them.
fn marked(digits: Wide, inexact: bool) -> Wide {
    return Wide(digits.x | u32(inexact), digits.y);
}

// Shifts right by less than 64, and marks the result if that loses bits.
fn aligned(digits: Wide, by: u32) -> Wide {
    let near = select(digits, Wide(digits.y, 0u), by >= 32u);
    let spilled = (near << vec2(1u)) << vec2(~by % 32u);
    let kept = (near >> vec2(by % 32u)) | Wide(spilled.y, 0u);
    return marked(kept, (spilled.x | select(0u, digits.x, by >= 32u)) != 0u);
}

// Rounds off ten bits of digits that are below 2⁶³.
fn shortened(digits: Wide) -> Wide {
    let raised = wide::add(digits, Wide(0x1ffu + ((digits.x >> 10u) & 1u), 0u));
    return Wide((raised.x >> 10u) | (raised.y << 22u), raised.y >> 10u);
}

fn rounded(number: Soft, format: Format) -> Soft {
    let x = normalised(number);
    let digits = shortened(aligned(x.digits, 54u - format.significant_bits));
    return Soft(x.negative, x.exponent + 64 - i32(format.significant_bits), digits);
}

// (digits + below / 2³²) × 2^exponent, or a little more if `inexact`. Digits are 2³² or more.
fn from_three_words(exponent: i32, digits: Wide, below: u32, inexact: bool) -> Soft {
    let by = leading_zeros(digits) % 32u;
    let top = shift_left(digits, by) | wide::from_u32((below >> 1u) >> (31u - by));
    return Soft(false, exponent - i32(by), marked(top, inexact || (below << by) != 0u));
}

fn choose(if_false: Soft, if_true: Soft, condition: bool) -> Soft {
    return Soft(
        select(if_false.negative, if_true.negative, condition),
        select(if_false.exponent, if_true.exponent, condition),
        select(if_false.digits, if_true.digits, condition),
    );
}

fn sum(first: Soft, second: Soft) -> Soft {
    let x = normalised(first);
    let y = normalised(second);
    let y_leads = (x.exponent < y.exponent) | ((x.exponent == y.exponent) & wide::is_less(x.digits, y.digits));
    let large = choose(x, y, y_leads);
    let small = choose(y, x, y_leads);
    // One more place leaves room for the carry.
    let term = aligned(small.digits, u32(min(large.exponent - small.exponent, 62)) + 1u);
    let total = wide::add(aligned(large.digits, 1u), select(term, negated(term), x.negative != y.negative));
    return Soft(large.negative & !wide::is_zero(total), large.exponent + 1, total);
}

// The leading 60 bits as four pieces, the lowest first. Four products of pieces add up within a word.
fn pieces_of(digits: Wide) -> vec4u {
    return vec4(digits.x >> 4u, (digits.x >> 19u) | (digits.y << 13u), digits.y >> 2u, digits.y >> 17u) & vec4(0x7fffu);
}

// a × b / 2⁶⁴, from the leading 60 bits of each.
fn upper_product(a: Wide, b: Wide) -> Wide {
    let x = pieces_of(a);
    let y = pieces_of(b);
    // The columns of a long multiplication, each with the carry from the one before.
    let c0 = x.x * y.x;
    let c1 = dot(x.xy, y.yx) + (c0 >> 15u);
    let c2 = dot(x.xyz, y.zyx) + (c1 >> 15u);
    let c3 = dot(x, y.wzyx) + (c2 >> 15u);
    let c4 = dot(x.yzw, y.wzy) + (c3 >> 15u);
    let c5 = dot(x.zw, y.wz) + (c4 >> 15u);
    let c6 = x.w * y.w + (c5 >> 15u);
    let low = ((c3 >> 11u) & 0xfu) | ((c4 & 0x7fffu) << 4u) | (c5 << 19u);
    return marked(Wide(low, ((c5 >> 13u) & 3u) | (c6 << 2u)), (((c0 | c1 | c2) << 17u) | (c3 << 21u)) != 0u);
}

fn product(first: Soft, second: Soft) -> Soft {
    let a = normalised(first);
    let b = normalised(second);
    return Soft(a.negative != b.negative, a.exponent + b.exponent + 64, upper_product(a.digits, b.digits));
}

// A long division under way. The remainder is less than twice the divisor.
struct Division { quotient: Wide, remainder: Wide }

// Digits of 62 bits, which leave room for a remainder.
fn term_of_division(x: Soft) -> Wide {
    return Wide((x.digits.x >> 2u) | (x.digits.y << 30u), x.digits.y >> 2u);
}

// Finds up to 15 more bits. A float32 guesses them, erring low by far more than any driver's rounding.
// The new remainder fits 64 bits, so it is right although its terms wrap.
fn divide_further(so_far: Division, divisor: Wide, bits: u32) -> Division {
    let scale = f32(1u << bits) * (1.0 - 0x1p-18) / roughly(divisor);
    let guess = wide::from_u32(u32(roughly(so_far.remainder) * scale));
    return Division(
        wide::add(shift_left(so_far.quotient, bits), guess),
        wide::add(shift_left(so_far.remainder, bits), negated(wide::multiply(guess, divisor))),
    );
}

// Right to 60 bits, unless the divisor is zero.
fn quotient(first: Soft, second: Soft) -> Soft {
    let a = normalised(first);
    let b = normalised(second);
    // The first digit is set already, unless the divisor is zero.
    let divisor = term_of_division(b) | Wide(0u, 1u << 29u);
    let start = Division(Wide(), term_of_division(a));
    let half = divide_further(divide_further(start, divisor, 15u), divisor, 15u);
    let whole = divide_further(divide_further(half, divisor, 15u), divisor, 15u);
    let is_short = !wide::is_less(whole.remainder, divisor);
    let is_exact = wide::is_zero(whole.remainder) | all(whole.remainder == divisor);
    let digits = marked(wide::add(whole.quotient, wide::from_u32(u32(is_short))), !is_exact);
    return Soft(a.negative != b.negative, a.exponent - b.exponent - 60, digits);
}

// A square root under way. It is off by less than one, to either side, so the remainder has a sign.
struct Extraction { root: Wide, remainder: Wide }

// Finds up to 18 more bits, by a step of Newton's method in float32.
fn extract_further(so_far: Extraction, bits: u32) -> Extraction {
    let left = from_signed(so_far.remainder);
    let size = i32(roughly(left.digits) * f32(1u << (bits - 1u)) / roughly(so_far.root) + 0.5);
    let step = wide::from_i32(select(size, -size, left.negative));
    let before = shift_left(so_far.root, bits);
    let after = wide::add(before, step);
    let gained = wide::multiply(step, wide::add(before, after));
    return Extraction(after, wide::add(shift_left(so_far.remainder, 2u * bits), negated(gained)));
}

// The square root of the magnitude of a number that is not zero, to 56 bits.
fn root(square: Soft) -> Soft {
    let x = normalised(square);
    // The exponent must be even.
    let by = 8 + (x.exponent & 1);
    let digits = aligned(x.digits | Wide(0u, 1u << 31u), u32(by));
    let guess = wide::from_u32(u32(sqrt(roughly(digits))));
    let start = Extraction(guess, wide::add(digits, negated(wide::multiply(guess, guess))));
    let found = extract_further(extract_further(start, 10u), 18u);
    let below = wide::add(found.root, wide::from_i32(bitcast<i32>(found.remainder.y) >> 31u));
    return Soft(false, ((x.exponent + by) >> 1u) - 28, marked(below, !wide::is_zero(found.remainder)));
}

fn add(a: Soft, b: Soft, format: Format) -> Soft {
    return rounded(sum(a, b), format);
}

fn subtract(a: Soft, b: Soft, format: Format) -> Soft {
    return add(a, Soft(!b.negative, b.exponent, b.digits), format);
}

fn multiply(a: Soft, b: Soft, format: Format) -> Soft {
    return rounded(product(a, b), format);
}

fn divide(dividend: Soft, divisor: u32, format: Format) -> Soft {
    return rounded(quotient(dividend, from_count(divisor)), format);
}

fn is_less(a: Soft, b: Soft) -> bool {
    return sum(a, Soft(!b.negative, b.exponent, b.digits)).negative;
}

// The low word of the floor, or with `upward` of the ceiling. For magnitudes under 2⁶³.
fn to_integer(number: Soft, upward: bool) -> u32 {
    let x = normalised(number);
    let by = u32(-x.exponent);
    let magnitude = shift_right(x.digits, by).x + u32(upward != x.negative && loses_bits(x.digits, by));
    return select(magnitude, 0u - magnitude, x.negative);
}

// The *top* word of a float has its sign and exponent, and below them this many bits of its fraction.
fn top_fraction_bits(format: Format) -> u32 {
    return 31u - format.exponent_bits;
}

fn top_of(bits: Wide, format: Format) -> u32 {
    return select(bits.x, bits.y, format.significant_bits > 32u);
}

fn with_top(bits: Wide, top: u32, format: Format) -> Wide {
    return select(Wide(top, 0u), Wide(bits.x, top), format.significant_bits > 32u);
}

// From the bits of a finite float. The digits are not normalised.
fn decode(bits: Wide, format: Format) -> Soft {
    let top = top_of(bits, format);
    let size = top & 0x7fffffffu;
    let place = top_fraction_bits(format);
    // Subtracting one less than the biased exponent leaves the implicit leading bit in place.
    let scale = max(size >> place, 1u) - 1u;
    return Soft(top != size, format.least_exponent + i32(scale), with_top(bits, size - (scale << place), format));
}

// The bits of the nearest float, which may be subnormal or infinite.
fn encode(number: Soft, format: Format) -> Wide {
    let x = normalised(number);
    let spare = 64 - i32(format.significant_bits);
    let scale = x.exponent + spare - format.least_exponent;
    let digits = shortened(aligned(x.digits, u32(min(spare - 10 - min(scale, 0), 63))));
    let place = top_fraction_bits(format);
    let infinite = 0x7fffffffu >> place;
    // The implicit bit adds the missing one to the exponent.
    let top = top_of(digits, format) + (min(u32(max(scale, 0)), infinite - 1u) << place);
    let signed = min(top, infinite << place) | (u32(x.negative) << 31u);
    return with_top(select(digits, Wide(), top >= infinite << place), signed, format);
}
