// The arithmetic mean: the sum over the count.

import gpureduce::element::{Real, Value, real_or_nan, to_real};
import gpureduce::ops::{count, sum};
import gpureduce::real;
import gpureduce::wide;

// A sum of 64-bit integers could wrap, so they are added as floats, as NumPy does.
@if(VALUE_INTEGER && VALUE_64) alias Total = Real;
@else alias Total = sum::Acc;

struct Acc { selected: count::Acc, total: Total }

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    @if(VALUE_INTEGER && VALUE_64) return Acc(count::lift(x, index), to_real(x));
    @else return Acc(count::lift(x, index), sum::lift(x, index));
}

fn combine(a: Acc, b: Acc) -> Acc {
    let selected = count::combine(a.selected, b.selected);
    @if(VALUE_INTEGER && VALUE_64) return Acc(selected, real::add(a.total, b.total));
    @else return Acc(selected, sum::combine(a.total, b.total));
}

fn finish(a: Acc) -> Real {
    @if(VALUE_INTEGER && VALUE_64) let total = a.total;
    @else let total = sum::to_real(a.total);
    let n = wide::unsigned_to_real(a.selected);
    return real_or_nan(real::divide(total, real::greater(n, real::one())), !wide::is_zero(a.selected));
}
