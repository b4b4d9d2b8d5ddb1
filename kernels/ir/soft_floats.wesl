// The IR's float64 on a device that lacks it. `OPERATION_f64` gives the results of arithmetic.wesl.

import gpureduce::float::{is_finite_words, is_nan_words};
import gpureduce::soft::double;
import gpureduce::soft::double::{F64, INFINITY, NAN, SIGN, is_less, is_zero, magnitude, nearest, opposite, unpacked};
import gpureduce::soft::number;
import gpureduce::soft::number::{Division, Soft, divide_further, normalised, product, term_of_division};
import gpureduce::soft::powers::{LN_2, LOG10_2, LOG2_E, ONE_THIRD, binary_logarithm, power_of_two};
import gpureduce::soft::words::{negated, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

const ONE = F64(Wide(0u, 0x3ff00000u));
const ONE_HALF = F64(Wide(0u, 0x3fe00000u));

fn choose(if_false: F64, if_true: F64, condition: bool) -> F64 {
    return F64(select(if_false.words, if_true.words, condition));
}

fn or_nan(x: F64, is_nan: bool) -> F64 {
    return choose(x, F64(NAN), is_nan);
}

// ---- Special values and signs

fn isnan_f64(x: F64) -> bool {
    return is_nan_words(x.words);
}

fn isinf_f64(x: F64) -> bool {
    return all(magnitude(x) == INFINITY);
}

fn isfinite_f64(x: F64) -> bool {
    return is_finite_words(x.words);
}

fn signbit_f64(x: F64) -> bool {
    return x.words.y >= SIGN;
}

fn is_negative(x: F64) -> bool {
    return signbit_f64(x) & !is_zero(x);
}

fn abs_f64(x: F64) -> F64 {
    return F64(magnitude(x));
}

fn negate_f64(x: F64) -> F64 {
    return opposite(x);
}

fn copysign_f64(x: F64, donor: F64) -> F64 {
    return F64(magnitude(x) | Wide(0u, donor.words.y & SIGN));
}

// ---- Order

fn equal_f64(a: F64, b: F64) -> bool {
    return (all(a.words == b.words) & !isnan_f64(a)) | (is_zero(a) & is_zero(b));
}

fn not_equal_f64(a: F64, b: F64) -> bool {
    return !equal_f64(a, b);
}

fn less_f64(a: F64, b: F64) -> bool {
    return is_less(a, b);
}

fn less_equal_f64(a: F64, b: F64) -> bool {
    return !(is_less(b, a) | isnan_f64(a) | isnan_f64(b));
}

fn greater_f64(a: F64, b: F64) -> bool {
    return is_less(b, a);
}

fn greater_equal_f64(a: F64, b: F64) -> bool {
    return less_equal_f64(b, a);
}

fn minimum_f64(a: F64, b: F64) -> F64 {
    return choose(a, b, is_less(b, a) | isnan_f64(b));
}

fn maximum_f64(a: F64, b: F64) -> F64 {
    return choose(a, b, is_less(a, b) | isnan_f64(b));
}

fn fmin_f64(a: F64, b: F64) -> F64 {
    return choose(a, b, is_less(b, a) | isnan_f64(a));
}

fn fmax_f64(a: F64, b: F64) -> F64 {
    return choose(a, b, is_less(a, b) | isnan_f64(a));
}

// ---- Whole numbers

// The bits that stand for less than 1, in a number of magnitude 1 or more.
fn fraction_mask(x: F64) -> Wide {
    return shift_right(Wide(~0u, 0xfffffu), (magnitude(x).y >> 20u) - 1023u);
}

// Adds `bias` to the fraction, and then drops the fraction. A magnitude below 1 gives 1 or 0.
fn whole(x: F64, bias: Wide, small_gives_one: bool) -> F64 {
    let mask = fraction_mask(x);
    let usual = wide::add(magnitude(x), bias & mask) & ~mask;
    let small = select(Wide(0u), ONE.words, small_gives_one);
    return copysign_f64(F64(select(usual, small, magnitude(x).y < ONE.words.y)), x);
}

fn trunc_f64(x: F64) -> F64 {
    return whole(x, Wide(0u), false);
}

fn floor_f64(x: F64) -> F64 {
    return whole(x, Wide(select(0u, ~0u, signbit_f64(x))), is_negative(x));
}

fn ceil_f64(x: F64) -> F64 {
    return opposite(floor_f64(opposite(x)));
}

// Whether the integer part is odd, for a magnitude of 1 or more. From 1 to 2 the units' bit is the
// implicit one, and the exponent's last bit, which is set there, gives the same answer.
fn has_odd_units(x: F64) -> bool {
    let unit = wide::add(fraction_mask(x), wide::from_u32(1u));
    return !wide::is_zero(x.words & unit) & (magnitude(x).y >> 20u <= 1023u + 52u);
}

fn rint_f64(x: F64) -> F64 {
    let bias = wide::add(shift_right(fraction_mask(x), 1u), wide::from_u32(u32(has_odd_units(x))));
    return whole(x, bias, wide::is_less(ONE_HALF.words, magnitude(x)));
}

// ---- Arithmetic

fn add_f64(a: F64, b: F64) -> F64 {
    return double::add(a, b);
}

fn subtract_f64(a: F64, b: F64) -> F64 {
    return double::add(a, opposite(b));
}

fn multiply_f64(a: F64, b: F64) -> F64 {
    return double::multiply(a, b);
}

fn divide_f64(a: F64, b: F64) -> F64 {
    return double::divide(a, b);
}

// A long division, of which only the remainder is kept.
fn fmod_f64(a: F64, b: F64) -> F64 {
    let is_nan = !isfinite_f64(a) | isnan_f64(b) | is_zero(b);
    let is_less_than_divisor = wide::is_less(magnitude(a), magnitude(b));
    let x = normalised(unpacked(a));
    let y = normalised(unpacked(b));
    let divisor = term_of_division(y);
    var rest = term_of_division(x);
    var gap = select(u32(x.exponent - y.exponent), 0u, is_nan | is_less_than_divisor);
    for (; gap > 0u; gap -= min(gap, 15u)) {
        rest = divide_further(Division(Wide(0u), rest), divisor, min(gap, 15u)).remainder;
    }
    rest = select(wide::add(rest, negated(divisor)), rest, wide::is_less(rest, divisor));
    return or_nan(choose(nearest(Soft(x.negative, y.exponent + 2, rest)), a, is_less_than_divisor), is_nan);
}

// Whether truncating the quotient rounded it up.
fn passes_zero(rest: F64, b: F64) -> bool {
    return !is_zero(rest) & (signbit_f64(rest) != signbit_f64(b));
}

fn remainder_f64(a: F64, b: F64) -> F64 {
    let rest = fmod_f64(a, b);
    return choose(copysign_f64(rest, b), add_f64(rest, b), passes_zero(rest, b));
}

fn floor_divide_f64(a: F64, b: F64) -> F64 {
    let rest = fmod_f64(a, b);
    let truncated = rint_f64(divide_f64(choose(subtract_f64(a, rest), a, is_zero(b)), b));
    return choose(truncated, subtract_f64(truncated, ONE), passes_zero(rest, b));
}

// ---- Roots, powers and logarithms

fn sqrt_f64(x: F64) -> F64 {
    return or_nan(double::root(x), is_negative(x));
}

fn cbrt_f64(x: F64) -> F64 {
    let size = nearest(power_of_two(product(binary_logarithm(unpacked(x), false), ONE_THIRD), false));
    return choose(copysign_f64(size, x), x, is_zero(x) | !isfinite_f64(x));
}

fn hypot_f64(a: F64, b: F64) -> F64 {
    let squares = number::sum(product(unpacked(a), unpacked(a)), product(unpacked(b), unpacked(b)));
    let usual = choose(nearest(number::root(squares)), abs_f64(a), number::is_zero(squares));
    return choose(or_nan(usual, isnan_f64(a) | isnan_f64(b)), F64(INFINITY), isinf_f64(a) | isinf_f64(b));
}

fn exp_f64(x: F64) -> F64 {
    return or_nan(nearest(power_of_two(product(unpacked(x), LOG2_E), false)), isnan_f64(x));
}

fn exp2_f64(x: F64) -> F64 {
    return or_nan(nearest(power_of_two(unpacked(x), false)), isnan_f64(x));
}

fn expm1_f64(x: F64) -> F64 {
    return or_nan(nearest(power_of_two(product(unpacked(x), LOG2_E), true)), isnan_f64(x));
}

// `usual`, unless the logarithm of x is not finite.
fn logarithm_of(x: F64, usual: Soft) -> F64 {
    let unless_infinite = choose(nearest(usual), x, !isfinite_f64(x));
    return or_nan(choose(unless_infinite, opposite(F64(INFINITY)), is_zero(x)), is_negative(x));
}

fn log2_f64(x: F64) -> F64 {
    return logarithm_of(x, binary_logarithm(unpacked(x), false));
}

fn log_f64(x: F64) -> F64 {
    return logarithm_of(x, product(binary_logarithm(unpacked(x), false), LN_2));
}

fn log10_f64(x: F64) -> F64 {
    return logarithm_of(x, product(binary_logarithm(unpacked(x), false), LOG10_2));
}

fn log1p_f64(x: F64) -> F64 {
    return logarithm_of(add_f64(x, ONE), product(binary_logarithm(unpacked(x), true), LN_2));
}

fn logaddexp_f64(a: F64, b: F64) -> F64 {
    let large = maximum_f64(a, b);
    let ratio = power_of_two(product(unpacked(opposite(abs_f64(subtract_f64(a, b)))), LOG2_E), false);
    let total = number::sum(unpacked(large), product(binary_logarithm(ratio, true), LN_2));
    return choose(large, nearest(total), isfinite_f64(large));
}

fn power_f64(base: F64, exponent: F64) -> F64 {
    // A huge logarithm stands for that of zero or infinity, so that any power leaves the range.
    let extreme = Soft(is_zero(base), 2000, wide::from_u32(1u));
    let logarithm = number::choose(binary_logarithm(unpacked(base), false), extreme, is_zero(base) | isinf_f64(base));
    let size = nearest(power_of_two(product(logarithm, unpacked(exponent)), false));
    let is_whole = all(trunc_f64(exponent).words == exponent.words);
    let is_odd = is_whole & !is_zero(exponent) & has_odd_units(exponent);
    let is_nan = isnan_f64(base) | isnan_f64(exponent) | (is_negative(base) & isfinite_f64(base) & !is_whole);
    let usual = or_nan(choose(size, copysign_f64(size, base), is_odd), is_nan);
    return choose(usual, ONE, is_zero(exponent) | all(base.words == ONE.words));
}
