// The sum of each element times its weight.
//
// A float32 cannot hold every product of integers, so with EXACT_PRODUCTS they are float64, which the
// host reads. Other products have an exponent of their own, so that weights of any size will do.

import gpureduce::element::{Real, Value, to_real};
import gpureduce::scaled;
import gpureduce::scaled::Scaled;
import gpureduce::soft::double;
import gpureduce::weight;

@if(EXACT_PRODUCTS) alias Acc = double::F64;
@else alias Acc = Scaled;

fn identity() -> Acc {
    @if(EXACT_PRODUCTS) return Acc();
    @else return scaled::zero();
}

fn own_weight() -> Acc {
    @if(EXACT_PRODUCTS) return weight::as_double();
    @else return weight::as_scaled();
}

fn lift(x: Value, index: u32) -> Acc {
    @if(EXACT_PRODUCTS) return double::multiply(double::nearest(gpureduce::soft::value::exactly(x)), own_weight());
    @else return scaled::multiply(scaled::of_real(to_real(x), 0), own_weight());
}

fn combine(a: Acc, b: Acc) -> Acc {
    @if(EXACT_PRODUCTS) return double::add(a, b);
    @else return scaled::add(a, b);
}

fn as_scaled(a: Acc) -> Scaled {
    @if(EXACT_PRODUCTS) return weight::scaled_double(a.words);
    @else return a;
}

fn finish(a: Acc) -> Real {
    return scaled::to_real(as_scaled(a));
}

@if(EXACT_PRODUCTS)
fn finish_for_host(a: Acc) -> double::F64 {
    return a;
}

fn is_less(a: Acc, b: Acc) -> bool {
    @if(EXACT_PRODUCTS) return double::is_less(a, b);
    @else return scaled::is_less(a, b);
}

// Keeps a scan's rounded sums from falling, as `capped` in sum.wesl explains.
fn capped(sum: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc {
    if is_less(limit, sum) & !is_less(whole, part) {
        return limit;
    }
    return sum;
}

// Converts the accumulator of the plain operator, whose elements all had the weight 1.

fn of_unweighted(a: gpureduce::ops::sum::Acc) -> Acc {
    @if(EXACT_PRODUCTS && VALUE_UNSIGNED) return of_integer(a, false);
    @elif(EXACT_PRODUCTS) return of_integer(a, true);
    @else return scaled::of_real(gpureduce::ops::sum::to_real(a), 0);
}

fn of_integer(words: gpureduce::wide::Wide, is_signed: bool) -> Acc {
    @if(EXACT_PRODUCTS) return Acc(gpureduce::convert::double_of_integer(words, is_signed));
    @else return scaled::of_real(gpureduce::wide::unsigned_to_real(words), 0);
}
