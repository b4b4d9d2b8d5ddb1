// The weighted mean of the squared deviations from the weighted mean.
//
// Weights of both signs can cancel, and then part of the elements has no mean. So deviations are
// measured from a *centre*, the mean under the sizes of the weights, and corrected at the end.

import gpureduce::element::{Real, Value, choose, is_finite, real_is_finite, real_or_nan};
import gpureduce::ops::variance::{HALVINGS, difference, halved};
import gpureduce::{real, scaled, weight};
import gpureduce::scaled::{Scaled, add, divide, is_zero, multiply, opposite};

// The centre is `pivot + offset`, where the pivot is one of the elements. The four sums are of the weights'
// magnitudes, the weights, the weighted deviations, and the weighted squares of the deviations.
struct Acc { pivot: Value, offset: Real, sizes: Scaled, weights: Scaled, deviations: Scaled, squares: Scaled }

fn identity() -> Acc {
    return Acc(Value(), Real(), scaled::zero(), scaled::zero(), scaled::zero(), scaled::zero());
}

fn lift(x: Value, index: u32) -> Acc {
    let own = weight::as_scaled();
    let size = Scaled(real::magnitude(own.significand), own.exponent);
    return Acc(halved(x), Real(), size, own, scaled::zero(), scaled::zero());
}

// The same sums, measured from a centre that lies `distance` below the old centre.
fn recentred(a: Acc, distance: Real) -> Acc {
    let step = scaled::of_real(distance, 0);
    var moved = a;
    moved.deviations = add(a.deviations, multiply(a.weights, step));
    moved.squares = add(a.squares, multiply(step, add(a.deviations, moved.deviations)));
    return moved;
}

fn combine(a: Acc, b: Acc) -> Acc {
    // The heavier side keeps its pivot, so that a far element of little weight costs no digits.
    var heavy = a;
    var light = b;
    if scaled::is_less(a.sizes, b.sizes) {
        heavy = b;
        light = a;
    }
    let sizes = add(a.sizes, b.sizes);
    let pivot = choose(light.pivot, heavy.pivot, is_zero(light.sizes));
    let shift = real::add(difference(pivot, heavy.pivot), real::subtract(light.offset, heavy.offset));
    let step = real::multiply(shift, scaled::to_real(divide(light.sizes, sizes)));
    let near = recentred(heavy, real::opposite(step));
    let far = recentred(light, real::subtract(shift, step));
    return Acc(
        heavy.pivot,
        real::add(heavy.offset, step),
        sizes,
        add(a.weights, b.weights),
        add(near.deviations, far.deviations),
        add(near.squares, far.squares),
    );
}

fn mean_square(a: Acc) -> Scaled {
    let bias = divide(a.deviations, a.weights);
    let square = add(divide(a.squares, a.weights), opposite(multiply(bias, bias)));
    let is_defined = !is_zero(a.weights) && is_finite(a.pivot) && real_is_finite(a.offset);
    return Scaled(real_or_nan(square.significand, is_defined), square.exponent + 2 * HALVINGS);
}

// Negative weights can make a variance negative, and then it has no root.
fn root_of(square: Scaled) -> Real {
    return real_or_nan(scaled::to_real(scaled::root(square)), !real::is_less(square.significand, Real()));
}

fn finish(a: Acc) -> Real {
    return scaled::to_real(mean_square(a));
}

fn of_unweighted(a: gpureduce::ops::variance::Acc) -> Acc {
    let count = scaled::of_real(gpureduce::wide::unsigned_to_real(a.count), 0);
    return Acc(a.pivot, a.offset, count, count, scaled::zero(), gpureduce::ops::squares::as_scaled(a.squared_deviations));
}
