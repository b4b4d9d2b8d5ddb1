// Arithmetic on `Real`. With REAL_SOFT it is done in integers, and WGSL's operators do not apply.

import gpureduce::element::Real;
import gpureduce::soft::double;
import gpureduce::wide::Wide;

@if(REAL_64) const BIAS = 1023i;
@else const BIAS = 127i;

// The exponent's bits: 0 for zeros and subnormals, and 2 × BIAS + 1 for infinities and NaN.
fn biased_exponent(x: Real) -> i32 {
    @if(REAL_SOFT) let top = x.words.y >> 20u;
    @elif(REAL_64) let top = u32(bitcast<u64>(x) >> 52u);
    @else let top = bitcast<u32>(x) >> 23u;
    return i32(top) & (2 * BIAS + 1);
}

// x × 2^added, which must be a normal number. A negative `added` wraps into place.
fn with_exponent_added(x: Real, added: i32) -> Real {
    @if(REAL_SOFT) return Real(x.words + Wide(0u, bitcast<u32>(added) << 20u));
    @elif(REAL_64) return bitcast<f64>(bitcast<u64>(x) + (u64(bitcast<u32>(added)) << 52u));
    @else return bitcast<f32>(bitcast<u32>(x) + (bitcast<u32>(added) << 23u));
}

fn one() -> Real {
    @if(REAL_SOFT) return Real(Wide(0u, 0x3ff00000u));
    @else return 1.0;
}

fn greatest() -> Real {
    @if(REAL_SOFT) return Real(Wide(0xffffffffu, 0x7fefffffu));
    @elif(REAL_64) return bitcast<f64>(0x7feffffffffffffflu);
    @else return 0x1.fffffep+127f;
}

fn power_of_two(exponent: i32) -> Real {
    return with_exponent_added(one(), exponent);
}

// Like `select`.
fn choose(if_false: Real, if_true: Real, condition: bool) -> Real {
    @if(REAL_SOFT) return Real(select(if_false.words, if_true.words, condition));
    @else return select(if_false, if_true, condition);
}

fn is_less(a: Real, b: Real) -> bool {
    @if(REAL_SOFT) return double::is_less(a, b);
    @else return a < b;
}

fn is_zero(x: Real) -> bool {
    @if(REAL_SOFT) return double::is_zero(x);
    @else return x == 0.0;
}

fn is_positive(x: Real) -> bool {
    return is_less(Real(), x);
}

fn lesser(a: Real, b: Real) -> Real {
    @if(REAL_SOFT) return choose(a, b, is_less(b, a));
    @else return min(a, b);
}

fn greater(a: Real, b: Real) -> Real {
    @if(REAL_SOFT) return choose(a, b, is_less(a, b));
    @else return max(a, b);
}

fn magnitude(x: Real) -> Real {
    @if(REAL_SOFT) return Real(double::magnitude(x));
    @else return abs(x);
}

fn opposite(x: Real) -> Real {
    @if(REAL_SOFT) return double::opposite(x);
    @else return -x;
}

fn add(a: Real, b: Real) -> Real {
    @if(REAL_SOFT) return double::add(a, b);
    @else return a + b;
}

fn subtract(a: Real, b: Real) -> Real {
    @if(REAL_SOFT) return double::add(a, double::opposite(b));
    @else return a - b;
}

fn multiply(a: Real, b: Real) -> Real {
    @if(REAL_SOFT) return double::multiply(a, b);
    @else return a * b;
}

fn divide(a: Real, b: Real) -> Real {
    @if(REAL_SOFT) return double::divide(a, b);
    @else return a / b;
}

// For a number that is not negative.
fn root(x: Real) -> Real {
    @if(REAL_SOFT) return double::root(x);
    @else return sqrt(x);
}
