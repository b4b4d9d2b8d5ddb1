// The variance, from merged means and squared deviations (Chan, Golub and LeVeque).

import gpureduce::element::{Real, Value, is_finite, real_is_finite, real_or_nan};
import gpureduce::float::real_or_infinity;
import gpureduce::wide;

// The mean is `pivot + offset`, where the pivot is one of the elements. So the differences of
// means stay accurate however far the data lies from zero.
struct Acc { count: wide::Wide, pivot: Value, offset: Real, squared_deviations: Real }

fn identity() -> Acc {
    return Acc();
}

// Floats are divided by this, so that no difference of finite ones overflows. An offset that is not
// finite then proves that an element was not, which tells a variance of NaN from an infinite one.
@if(VALUE_INTEGER) const UNIT = 1.0;
@else const UNIT = 4.0;

fn of_one(x: Value) -> Acc {
    return Acc(wide::from_u32(1u), x, 0.0, 0.0);
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_INTEGER) return of_one(x);
    @else return of_one(x * (1.0 / UNIT));
}

fn difference(x: Value, y: Value) -> Real {
    @if(!VALUE_INTEGER) return x - y;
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
    let b_share = b_count / max(a_count + b_count, 1.0);
    let a_pivot = select(a.pivot, b.pivot, wide::is_zero(a.count));
    let b_pivot = select(b.pivot, a.pivot, wide::is_zero(b.count));
    let shift = difference(b_pivot, a_pivot) + (b.offset - a.offset);
    return Acc(
        wide::add(a.count, b.count),
        a_pivot,
        a.offset + shift * b_share,
        a.squared_deviations + b.squared_deviations + shift * (a_count * b_share) * shift,
    );
}

fn is_defined(a: Acc) -> bool {
    return !wide::is_zero(a.count) && is_finite(a.pivot) && real_is_finite(a.offset);
}

// The squared deviations over `count - ddof`. As in NumPy, too few elements divide by zero.
fn mean_square(a: Acc, ddof: Real) -> Real {
    let freedom = wide::unsigned_to_real(a.count) - ddof;
    let has_freedom = freedom > 0.0;
    let quotient = a.squared_deviations / select(1.0, freedom, has_freedom);
    // FXC may square a shift before it weighs it by zero, which turns an overflow into NaN.
    let overflows = !real_is_finite(a.squared_deviations);
    let square = real_or_infinity(quotient, overflows || !has_freedom);
    return real_or_nan(square, overflows || has_freedom || quotient > 0.0);
}

fn finish_with(a: Acc, ddof: Real) -> Real {
    return real_or_nan(mean_square(a, ddof) * (UNIT * UNIT), is_defined(a));
}

fn finish(a: Acc) -> Real {
    return finish_with(a, 0.0);
}
