// Floating-point arithmetic in integers.
//
// Bin edges and ranks must be NumPy's to the last bit. GPUs may lack float64, flush subnormals and
// divide inexactly, so the few operations that decide them are done here. Each rounds to nearest
// even at the precision that it is given, and none overflows or underflows.

import gpureduce::soft::words::{leading_zeros, loses_bits, negated, product, shift_left, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

// ±digits × 2^exponent. Operands have at most 53 significant bits.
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

// An odd last bit stands for bits that were lost, which is all that rounding needs of them.
fn marked(digits: Wide, inexact: bool) -> Wide {
    return Wide(digits.x | u32(inexact), digits.y);
}

// Rounds off one or more bits.
fn shortened(x: Soft, by: u32) -> Soft {
    let kept = shift_right(x.digits, by);
    let reaches_half = (shift_right(x.digits, by - 1u).x & 1u) != 0u;
    let up = reaches_half && (loses_bits(x.digits, by - 1u) || (kept.x & 1u) != 0u);
    return Soft(x.negative, x.exponent + i32(by), wide::add(kept, wide::from_u32(u32(up))));
}

fn rounded(x: Soft, format: Format) -> Soft {
    return shortened(normalised(x), 64u - format.significant_bits);
}

// (digits + below / 2³²) × 2^exponent, or a little more if `inexact`. Digits are 2³² or more.
fn from_three_words(exponent: i32, digits: Wide, below: u32, inexact: bool) -> Soft {
    let by = leading_zeros(digits) % 32u;
    let top = shift_left(digits, by) | wide::from_u32((below >> 1u) >> (31u - by));
    return Soft(false, exponent - i32(by), marked(top, inexact || (below << by) != 0u));
}

fn add(first: Soft, second: Soft, format: Format) -> Soft {
    var a = normalised(first);
    var b = normalised(second);
    if a.exponent < b.exponent || (a.exponent == b.exponent && wide::is_less(a.digits, b.digits)) {
        let larger = b;
        b = a;
        a = larger;
    }
    // One more place leaves room for the carry.
    let by = u32(a.exponent - b.exponent) + 1u;
    let aligned = marked(shift_right(b.digits, by), loses_bits(b.digits, by));
    let term = select(aligned, negated(aligned), a.negative != b.negative);
    let total = wide::add(shift_right(a.digits, 1u), term);
    return rounded(Soft(a.negative && !wide::is_zero(total), a.exponent + 1, total), format);
}

fn subtract(a: Soft, b: Soft, format: Format) -> Soft {
    return add(a, Soft(!b.negative, b.exponent, b.digits), format);
}

fn is_less(a: Soft, b: Soft) -> bool {
    return subtract(a, b, DOUBLE).negative;
}

fn multiply(first: Soft, second: Soft, format: Format) -> Soft {
    let a = normalised(first);
    let b = normalised(second);
    let low = product(a.digits.x, b.digits.x);
    let left = wide::add(product(a.digits.y, b.digits.x), wide::from_u32(low.y));
    let right = wide::add(product(a.digits.x, b.digits.y), wide::from_u32(left.x));
    let carries = wide::add(wide::from_u32(left.y), wide::from_u32(right.y));
    let digits = marked(wide::add(product(a.digits.y, b.digits.y), carries), (low.x | right.x) != 0u);
    return rounded(Soft(a.negative != b.negative, a.exponent + b.exponent + 64, digits), format);
}

// Long division of 16 bits at a time. It gives a word of the quotient, then the remainder.
fn divide_word(remainder: u32, word: u32, divisor: u32) -> vec2u {
    let high = (remainder << 16u) | (word >> 16u);
    let low = ((high % divisor) << 16u) | (word & 0xffffu);
    return vec2(((high / divisor) << 16u) | (low / divisor), low % divisor);
}

// The divisor is from 1 to 2¹⁶.
fn divide(dividend: Soft, divisor: u32, format: Format) -> Soft {
    let x = normalised(dividend);
    let high = divide_word(0u, x.digits.y, divisor);
    let low = divide_word(high.y, x.digits.x, divisor);
    let below = divide_word(low.y, 0u, divisor);
    var quotient = from_three_words(x.exponent, Wide(low.x, high.x), below.x, below.y != 0u);
    quotient.negative = x.negative;
    return rounded(quotient, format);
}

// The low word of the integer below or above. For magnitudes under 2⁶³.
fn to_integer(number: Soft, upward: bool) -> u32 {
    let x = normalised(number);
    let by = u32(-x.exponent);
    let magnitude = shift_right(x.digits, by).x + u32(upward != x.negative && loses_bits(x.digits, by));
    return select(magnitude, 0u - magnitude, x.negative);
}

// From the bits of a finite float. The digits are not normalised.
fn decode(bits: Wide, format: Format) -> Soft {
    let fraction_bits = format.significant_bits - 1u;
    let top = shift_right(bits, fraction_bits).x;
    let biased = top & ((1u << format.exponent_bits) - 1u);
    // Flipping what is above the fraction leaves only the implicit bit there.
    let digits = bits ^ shift_left(wide::from_u32(top ^ u32(biased != 0u)), fraction_bits);
    return Soft(top != biased, format.least_exponent + i32(max(biased, 1u)) - 1, digits);
}

// The bits of the nearest float, which may be subnormal or infinite.
fn encode(number: Soft, format: Format) -> Wide {
    let x = normalised(number);
    let fraction_bits = format.significant_bits - 1u;
    let near = shortened(x, u32(max(63 - i32(fraction_bits), format.least_exponent - x.exponent)));
    let infinite = (1u << format.exponent_bits) - 1u;
    // The implicit bit adds the missing one to the exponent.
    let biased = u32(near.exponent - format.least_exponent);
    let overflows = biased + 1u >= infinite;
    let top = select(biased, infinite, overflows) | (u32(x.negative) << format.exponent_bits);
    let digits = select(near.digits, Wide(), overflows);
    return wide::add(shift_left(wide::from_u32(top), fraction_bits), digits);
}
