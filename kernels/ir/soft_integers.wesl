// The IR's 64-bit integers on a device that lacks them. The results are those of arithmetic.wesl.

import gpureduce::soft::words::{negated, roughly, shift_left, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

fn is_negative(a: Wide) -> bool {
    return a.y >= 0x80000000u;
}

fn negated_if(a: Wide, condition: bool) -> Wide {
    return select(a, negated(a), condition);
}

fn difference(a: Wide, b: Wide) -> Wide {
    return Wide(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn abs_i64(a: Wide) -> Wide {
    return negated_if(a, is_negative(a));
}

fn shifted_left(a: Wide, count: u32) -> Wide {
    return select(Wide(0u), shift_left(a, count % 64u), count < 64u);
}

fn shift_right_i64(a: Wide, count: u32) -> Wide {
    let sign = Wide(select(0u, ~0u, is_negative(a)));
    return shift_right(a ^ sign, count) ^ sign;
}

// ---- Division

struct Division { quotient: Wide, remainder: Wide }

// Finds 17 more bits of the quotient. The float32 estimate is too low on purpose, by far more than
// any driver's rounding, so the remainder cannot go below zero.
fn divide_further(so_far: Division, divisor: Wide, reciprocal: f32) -> Division {
    let rough = roughly(so_far.remainder) * reciprocal;
    let high = u32(rough * 0x1p-32f);
    let guess = Wide(u32(rough - f32(high) * 0x1p32f), high);
    let taken = wide::multiply(guess, divisor);
    return Division(wide::add(so_far.quotient, guess), difference(so_far.remainder, taken));
}

// Dividing by zero gives zeros.
fn unsigned_division(a: Wide, b: Wide) -> Division {
    let reciprocal = (1.0 - 0x1p-18) / max(roughly(b), 1.0);
    let start = Division(Wide(0u), select(a, b, wide::is_zero(b)));
    let half = divide_further(divide_further(start, b, reciprocal), b, reciprocal);
    let whole = divide_further(divide_further(half, b, reciprocal), b, reciprocal);
    let is_short = !wide::is_less(whole.remainder, b) & !wide::is_zero(b);
    return Division(
        wide::add(whole.quotient, wide::from_u32(u32(is_short))),
        select(whole.remainder, difference(whole.remainder, b), is_short),
    );
}

// The quotient rounds down, and the remainder has the divisor's sign.
fn signed_division(a: Wide, b: Wide) -> Division {
    let sizes = unsigned_division(abs_i64(a), abs_i64(b));
    let signs_differ = is_negative(a ^ b);
    let rounds = signs_differ & !wide::is_zero(sizes.remainder);
    return Division(
        select(negated_if(sizes.quotient, signs_differ), ~sizes.quotient, rounds),
        negated_if(select(sizes.remainder, difference(abs_i64(b), sizes.remainder), rounds), is_negative(b)),
    );
}

fn fmod_i64(a: Wide, b: Wide) -> Wide {
    return negated_if(unsigned_division(abs_i64(a), abs_i64(b)).remainder, is_negative(a));
}

// ---- Powers

fn power_u64(base: Wide, exponent: Wide) -> Wide {
    var product = wide::from_u32(1u);
    var square = base;
    for (var rest = exponent; !wide::is_zero(rest); rest = shift_right(rest, 1u)) {
        product = select(product, wide::multiply(product, square), (rest.x & 1u) == 1u);
        square = wide::multiply(square, square);
    }
    return product;
}

fn power_i64(base: Wide, exponent: Wide) -> Wide {
    let vanishes = is_negative(exponent) & any(abs_i64(base) != wide::from_u32(1u));
    return select(power_u64(base, abs_i64(exponent)), Wide(0u), vanishes);
}
