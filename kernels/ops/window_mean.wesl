// The mean of floats in a window from which nothing is left out. The count follows from where the
// window lies, so a state is the total alone, and moves as fast as that of a sum.
//
// A total can overflow although the mean cannot. windows/overflow.wesl then has it summed again, shrunk.

import gpureduce::element::{Real, Value, real_is_finite};
import gpureduce::ops::mean;
import gpureduce::{real, wide};

// Set before each call of `finish`.
var<private> window_count: u32 = 0u;
// Whether elements and totals are divided by 2^SHRINK.
var<private> is_shrunk: bool = false;

alias Acc = Real;

fn identity() -> Acc {
    return Acc();
}

// Beside a total that overflowed, an element too small to shrink counts for nothing.
fn shrunk(x: Real) -> Real {
    let smaller = real::choose(Real(), real::with_exponent_added(x, -mean::SHRINK), real::biased_exponent(x) > mean::SHRINK);
    return real::choose(x, smaller, real_is_finite(x));
}

fn lift(x: Value, index: u32) -> Acc {
    return x;
}

fn combine(a: Acc, b: Acc) -> Acc {
    return real::add(a, b);
}

fn finish(total: Acc) -> Real {
    let quotient = real::divide(total, wide::unsigned_to_real(wide::from_u32(window_count)));
    if is_shrunk {
        return mean::unshrunk(quotient);
    }
    return quotient;
}
