// A float with an exponent of its own, so that no partial result overflows or vanishes.

import gpureduce::element::{Real, real_is_finite};
import gpureduce::real;
import gpureduce::real::{BIAS, power_of_two, with_exponent_added};

// significand × 2^exponent. The significand's size is from 1 to 2, unless it is zero or not finite.
struct Scaled { significand: Real, exponent: i32 }

// Two exponents of this size still add without wrapping.
const MOST_EXPONENT = 1000000000i;

fn is_normal(x: Real) -> bool {
    return (real::biased_exponent(x) != 0) & real_is_finite(x);
}

// x × 2^exponent. Zero gets the least exponent, so that adding it loses no digits.
fn of_real(x: Real, exponent: i32) -> Scaled {
    let moved = select(0, real::biased_exponent(x) - BIAS, is_normal(x));
    let total = clamp(exponent + moved, -MOST_EXPONENT, MOST_EXPONENT);
    return Scaled(with_exponent_added(x, -moved), select(total, -MOST_EXPONENT, real::biased_exponent(x) == 0));
}

fn zero() -> Scaled {
    return Scaled(Real(), -MOST_EXPONENT);
}

// The part of the exponent that a float cannot hold is applied by a product, which overflows or rounds
// properly.
fn to_real(x: Scaled) -> Real {
    let first = clamp(x.exponent, 1 - BIAS, BIAS);
    let rest = power_of_two(clamp(x.exponent - first, 1 - BIAS, BIAS));
    let product = real::multiply(with_exponent_added(x.significand, first), rest);
    return real::choose(x.significand, product, is_normal(x.significand));
}

// The significand that `x` would have with a greater exponent.
fn aligned(x: Scaled, exponent: i32) -> Real {
    return with_exponent_added(x.significand, select(0, max(x.exponent - exponent, 1 - BIAS), is_normal(x.significand)));
}

fn add(a: Scaled, b: Scaled) -> Scaled {
    let exponent = max(a.exponent, b.exponent);
    return of_real(real::add(aligned(a, exponent), aligned(b, exponent)), exponent);
}

fn opposite(x: Scaled) -> Scaled {
    return Scaled(real::opposite(x.significand), x.exponent);
}

fn multiply(a: Scaled, b: Scaled) -> Scaled {
    return of_real(real::multiply(a.significand, b.significand), a.exponent + b.exponent);
}

// Dividing by zero divides by one, since WGSL leaves that case to the driver.
fn divide(a: Scaled, b: Scaled) -> Scaled {
    let divisor = real::choose(b.significand, real::one(), is_zero(b));
    return of_real(real::divide(a.significand, divisor), a.exponent - select(b.exponent, 0, is_zero(b)));
}

// For a number that is not negative. WGSL does not promise that `sqrt` keeps NaN and infinity.
fn root(x: Scaled) -> Scaled {
    let found = real::root(with_exponent_added(x.significand, x.exponent & 1));
    return of_real(real::choose(x.significand, found, is_normal(x.significand)), x.exponent >> 1u);
}

fn is_zero(x: Scaled) -> bool {
    return real::biased_exponent(x.significand) == 0;
}

fn is_less(a: Scaled, b: Scaled) -> bool {
    return real::is_less(add(a, opposite(b)).significand, Real());
}
