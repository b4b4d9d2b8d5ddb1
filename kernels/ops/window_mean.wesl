// The mean of floats in a window from which nothing is left out. Its count follows from where the
// window lies, so states need not carry it, and take half the memory.

import gpureduce::element::{Real, Value};
import gpureduce::ops::mean;
import gpureduce::{real, wide};

// Set before each call of `finish`.
var<private> window_count: u32 = 0u;

struct Acc {
    total: Real,
    @if(!BOUNDED) large_total: Real,
}

fn without_count(a: mean::Acc) -> Acc {
    @if(BOUNDED) return Acc(a.total);
    @else return Acc(a.total, a.large_total);
}

fn with_count(a: Acc) -> mean::Acc {
    @if(BOUNDED) return mean::Acc(wide::from_u32(window_count), a.total);
    @else return mean::Acc(wide::from_u32(window_count), a.total, a.large_total);
}

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    return without_count(mean::lift(x, index));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return without_count(mean::combine(with_count(a), with_count(b)));
}

// It runs for every element, so it skips the work for large ones where it can.
fn finish(a: Acc) -> Real {
    @if(!BOUNDED) if real::biased_exponent(a.large_total) != 0 {
        return mean::finish(with_count(a));
    }
    return real::divide(a.total, wide::unsigned_to_real(wide::from_u32(window_count)));
}
