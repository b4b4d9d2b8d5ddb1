// Exponentials and logarithms of soft numbers, right to about 58 bits.
//
// A power multiplies its logarithm's error by up to 700, so nothing is rounded to float64 on the way.
// The series are summed in *fractions*: 64-bit integers that count 2⁻⁶⁴ths. Their last terms are so
// small that a float32 has all the digits that count.

import gpureduce::soft::number::{
    Soft, choose, from_signed, normalised, product, quotient, sum, upper_product,
};
import gpureduce::soft::words::{negated, roughly, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

const LN_2 = Soft(false, -64, Wide(0xd1cf79b0u, 0xb17217f7u));
const LOG2_E = Soft(false, -63, Wide(0x5c17f0c0u, 0xb8aa3b29u));
const LOG10_2 = Soft(false, -65, Wide(0xfbcff7a0u, 0x9a209a84u));
const ONE_THIRD = Soft(false, -65, Wide(0xaaaaaab0u, 0xaaaaaaaau));

fn plus(x: Soft, whole: i32) -> Soft {
    return sum(x, from_signed(wide::from_i32(whole)));
}

// For a magnitude below 1.
fn fraction_of(number: Soft) -> Wide {
    let x = normalised(number);
    return shift_right(x.digits, u32(-64 - x.exponent));
}

// For a positive number below 2⁻⁴.
fn fraction_of_single(x: f32) -> Wide {
    let high = u32(x * 0x1p32f);
    return Wide(u32((x * 0x1p32f - f32(high)) * 0x1p32f), high);
}

// A step of Horner's rule: coefficient ± x × rest.
fn horner(coefficient: Wide, x: Wide, subtracts: bool, rest: Wide) -> Wide {
    let term = upper_product(x, rest);
    return wide::add(coefficient, select(term, negated(term), subtracts));
}

// exp(x) − 1 for |x| up to 0.35, by its Taylor series. The coefficients are 1 / (2 k!).
fn expm1_series(x: Soft) -> Soft {
    let size = fraction_of(x);
    let r = roughly(size) * select(0x1p-64f, -0x1p-64f, x.negative);
    let tail = 1.0 + r / 11.0 * (1.0 + r / 12.0 * (1.0 + r / 13.0 * (1.0 + r / 14.0)));
    var total = fraction_of_single(tail * (0.5 / 3628800.0));
    total = horner(Wide(0xe3a556c0u, 0x0000171du), size, x.negative, total);
    total = horner(Wide(0x00d00d00u, 0x0000d00du), size, x.negative, total);
    total = horner(Wide(0x06806800u, 0x00068068u), size, x.negative, total);
    total = horner(Wide(0x2d82d830u, 0x002d82d8u), size, x.negative, total);
    total = horner(Wide(0x11111110u, 0x01111111u), size, x.negative, total);
    total = horner(Wide(0x55555550u, 0x05555555u), size, x.negative, total);
    total = horner(Wide(0x55555550u, 0x15555555u), size, x.negative, total);
    total = horner(Wide(0x00000000u, 0x40000000u), size, x.negative, total);
    total = horner(Wide(0x00000000u, 0x80000000u), size, x.negative, total);
    return product(x, Soft(false, -63, total));
}

// 2^x, or 2^x − 1. Past ±4096, which is out of any float's range, x counts as that.
fn power_of_two(exponent: Soft, less_one: bool) -> Soft {
    let given = normalised(exponent);
    let x = choose(given, Soft(given.negative, 12, wide::from_u32(1u)), given.exponent > -52);
    let size = i32((shift_right(normalised(x).digits, u32(-1 - normalised(x).exponent)).x + 1u) >> 1u);
    let whole = select(size, -size, x.negative);
    let small = expm1_series(product(plus(x, -whole), LN_2));
    var power = plus(small, 1);
    power.exponent += whole;
    return choose(power, choose(plus(power, -1), small, whole == 0), less_one);
}

// log₂(1 + x) for 1 + x from √½ to √2. That is 2 log₂(e) atanh(s), where s = x / (2 + x), so the
// coefficients are log₂(e) / (2 (2k + 1)).
fn log2_series(x: Soft) -> Soft {
    let s = quotient(x, plus(x, 2));
    let square = upper_product(fraction_of(s), fraction_of(s));
    let t = roughly(square) * 0x1p-64f;
    let tail = 1.0 / 15.0 + t * (1.0 / 17.0 + t * (1.0 / 19.0 + t * (1.0 / 21.0 + t / 23.0)));
    var total = fraction_of_single(tail * 0.7213475204444817);
    total = horner(Wide(0x698bb010u, 0x0e347ab4u), square, false, total);
    total = horner(Wide(0x94022d30u, 0x10c9a849u), square, false, total);
    total = horner(Wide(0x7c02a900u, 0x1484b13du), square, false, total);
    total = horner(Wide(0x7aded940u, 0x1a61762au), square, false, total);
    total = horner(Wide(0xdf37fcf0u, 0x24eed8a1u), square, false, total);
    total = horner(Wide(0x7407faf0u, 0x3d8e13b8u), square, false, total);
    total = horner(LOG2_E.digits, square, false, total);
    return product(s, Soft(false, -62, total));
}

// log₂|x|, or log₂(1 + x), where that is finite.
fn binary_logarithm(x: Soft, plus_one: bool) -> Soft {
    let size = normalised(choose(x, plus(x, 1), plus_one));
    let passes_root_two = size.digits.y >= 0xb504f334u;
    let whole = size.exponent + 63 + i32(passes_root_two);
    let from_one = plus(Soft(false, size.exponent - whole, size.digits), -1);
    return plus(log2_series(choose(from_one, x, plus_one & (whole == 0))), whole);
}
