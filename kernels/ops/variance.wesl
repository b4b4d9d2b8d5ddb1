// The variance, from merged means and squared deviations (Chan, Golub and LeVeque).

import gpureduce::element::{Real, Value, choose, is_finite, real_is_finite, real_or_nan};
import gpureduce::float::real_or_infinity;
import gpureduce::order::{is_before, to_key};
import gpureduce::real;
import gpureduce::real::{add, divide, multiply, subtract};
import gpureduce::soft::value::bits_of;
import gpureduce::soft::words::negated;
import gpureduce::wide;

// The mean is `pivot + offset`, where the pivot is one of the elements. So the differences of
// means stay accurate however far the data lies from zero.
struct Acc { count: wide::Wide, pivot: Value, offset: Real, squared_deviations: Real }

fn identity() -> Acc {
    return Acc();
}

// Floats are halved this many times, so that no difference of finite ones overflows. An offset that
// is not finite then proves that an element was not, which tells a NaN variance from an infinite one.
@if(VALUE_INTEGER) const HALVINGS = 0i;
@else const HALVINGS = 2i;

fn of_one(x: Value) -> Acc {
    return Acc(wide::from_u32(1u), x, Real(), Real());
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_INTEGER) return of_one(x);
    @else return of_one(multiply(x, real::power_of_two(-HALVINGS)));
}

fn difference(x: Value, y: Value) -> Real {
    @if(!VALUE_INTEGER) return subtract(x, y);
    @elif(REAL_SOFT) {
        let is_negative = is_before(to_key(x), to_key(y));
        let wrapped = wide::add(bits_of(x), negated(bits_of(y)));
        let gap = wide::unsigned_to_real(select(wrapped, negated(wrapped), is_negative));
        return real::choose(gap, real::opposite(gap), is_negative);
    }
    @else {
        @if(VALUE_64) let gap = Real(bitcast<u64>(max(x, y)) - bitcast<u64>(min(x, y)));
        @else let gap = Real(bitcast<u32>(max(x, y)) - bitcast<u32>(min(x, y)));
        return select(gap, -gap, x < y);
    }
}

// It has no branches, and within a whole batch the counts are constants, so the weights fold away.
fn combine(a: Acc, b: Acc) -> Acc {
    let a_count = wide::unsigned_to_real(a.count);
    let b_count = wide::unsigned_to_real(b.count);
    let b_share = divide(b_count, real::greater(add(a_count, b_count), real::one()));
    let a_pivot = choose(a.pivot, b.pivot, wide::is_zero(a.count));
    let b_pivot = choose(b.pivot, a.pivot, wide::is_zero(b.count));
    let shift = add(difference(b_pivot, a_pivot), subtract(b.offset, a.offset));
    let between = multiply(multiply(shift, multiply(a_count, b_share)), shift);
    return Acc(
        wide::add(a.count, b.count),
        a_pivot,
        add(a.offset, multiply(shift, b_share)),
        add(add(a.squared_deviations, b.squared_deviations), between),
    );
}

fn is_defined(a: Acc) -> bool {
    return !wide::is_zero(a.count) && is_finite(a.pivot) && real_is_finite(a.offset);
}

// The squared deviations over `count - ddof`. As in NumPy, too few elements divide by zero.
fn mean_square(a: Acc, ddof: Real) -> Real {
    let freedom = subtract(wide::unsigned_to_real(a.count), ddof);
    let has_freedom = real::is_positive(freedom);
    let quotient = divide(a.squared_deviations, real::choose(real::one(), freedom, has_freedom));
    // FXC may square a shift before it weighs it by zero, which turns an overflow into NaN.
    let overflows = !real_is_finite(a.squared_deviations);
    let square = real_or_infinity(quotient, overflows || !has_freedom);
    return real_or_nan(square, overflows || has_freedom || real::is_positive(quotient));
}

fn finish_with(a: Acc, ddof: Real) -> Real {
    return real_or_nan(multiply(mean_square(a, ddof), real::power_of_two(2 * HALVINGS)), is_defined(a));
}

fn finish(a: Acc) -> Real {
    return finish_with(a, Real());
}
