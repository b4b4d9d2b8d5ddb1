// The arithmetic mean: the sum over the count.
//
// A sum of floats could overflow although their mean cannot. So unless the elements are known to be BOUNDED,
// the very large elements are scaled down and summed apart.

import gpureduce::element::{Real, Value, real_is_finite, real_or_nan, to_real};
import gpureduce::ops::{count, sum};
import gpureduce::{real, wide};

// A sum of 64-bit integers could wrap, so they are added as floats, as NumPy does.
@if(VALUE_INTEGER && VALUE_64) alias Total = Real;
@else alias Total = sum::Acc;

struct Acc {
    selected: count::Acc,
    total: Total,
    @if(!VALUE_INTEGER && !BOUNDED) large_total: Real,
}

// Large elements are divided by 2^SHRINK, so that even 2⁶³ of them add up without overflow.
const SHRINK = 64i;

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_INTEGER && VALUE_64) return Acc(count::lift(x, index), to_real(x));
    @elif(VALUE_INTEGER || BOUNDED) return Acc(count::lift(x, index), sum::lift(x, index));
    @else {
        @if(REAL_SOFT) let is_large = real_is_finite(x) & (real::biased_exponent(x) >= 2 * real::BIAS - SHRINK);
        @else let is_large = abs(x) >= real::power_of_two(real::BIAS - SHRINK);
        @if(REAL_SOFT) let shrunk = real::with_exponent_added(x, -SHRINK);
        @else let shrunk = x * real::power_of_two(-SHRINK);
        return Acc(count::lift(x, index), real::choose(x, Real(), is_large), real::choose(Real(), shrunk, is_large));
    }
}

fn combine(a: Acc, b: Acc) -> Acc {
    let selected = count::combine(a.selected, b.selected);
    @if(VALUE_INTEGER && VALUE_64) return Acc(selected, real::add(a.total, b.total));
    @elif(VALUE_INTEGER || BOUNDED) return Acc(selected, sum::combine(a.total, b.total));
    @else return Acc(selected, real::add(a.total, b.total), real::add(a.large_total, b.large_total));
}

fn quotient(total: Real, selected: count::Acc) -> Real {
    let n = wide::unsigned_to_real(selected);
    return real_or_nan(real::divide(total, real::greater(n, real::one())), !wide::is_zero(selected));
}

// Scales the mean of the large elements back up. Rounding must not take it past the greatest float.
fn unshrunk(x: Real) -> Real {
    let passes = real::biased_exponent(x) > 2 * real::BIAS - SHRINK;
    let end = real::choose(real::greatest(), real::opposite(real::greatest()), real::is_less(x, Real()));
    let grown = real::choose(real::with_exponent_added(x, SHRINK), end, passes);
    return real::choose(x, grown, gpureduce::scaled::is_normal(x));
}

fn finish(a: Acc) -> Real {
    @if(VALUE_INTEGER && VALUE_64) return quotient(a.total, a.selected);
    @elif(VALUE_INTEGER || BOUNDED) return quotient(sum::to_real(a.total), a.selected);
    @else return real::add(quotient(a.total, a.selected), unshrunk(quotient(a.large_total, a.selected)));
}

// The host divides these two in float64, since a float32 cannot tell large integers apart.
struct Ratio { numerator: sum::Total, denominator: wide::I64 }

@if(VALUE_INTEGER && !VALUE_64)
fn finish_for_host(a: Acc) -> Ratio {
    return Ratio(sum::finish(a.total), wide::I64(a.selected));
}
