// The Euclidean norm. Very small and very large elements are scaled before they are squared, and
// summed apart, so that no square leaves the type's range (Blue's method).

import gpureduce::element::{Real, Value, real_or_nan};
import gpureduce::float::real_is_nan;

struct Acc { small: Real, medium: Real, large: Real }

// Elements are medium from 1 / LIMIT to LIMIT. The others are brought nearer to 1 by SCALE.
@if(REAL_64) const LIMIT = 0x1p400;
@else const LIMIT = 0x1p40;
@if(REAL_64) const SCALE = 0x1p600;
@else const SCALE = 0x1p84;

fn identity() -> Acc {
    return Acc();
}

fn square(x: Real) -> Real {
    return x * x;
}

fn lift(x: Value, index: u32) -> Acc {
    let size = abs(Real(x));
    let is_small = size < 1.0 / LIMIT;
    let is_large = size > LIMIT;
    let squared = square(size * select(select(Real(1.0), SCALE, is_small), 1.0 / SCALE, is_large));
    return Acc(
        select(0.0, squared, is_small),
        select(squared, 0.0, is_small | is_large),
        select(0.0, squared, is_large),
    );
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(a.small + b.small, a.medium + b.medium, a.large + b.large);
}

// Only the two greatest sums can matter. `lesser` is brought to the scale of `greater`.
fn root_of(greater: Real, lesser: Real) -> Real {
    return sqrt(greater + square(sqrt(lesser) * (1.0 / SCALE)));
}

fn finish(a: Acc) -> Real {
    var norm = sqrt(a.small) * (1.0 / SCALE);
    if a.medium > 0.0 { norm = root_of(a.medium, a.small); }
    if a.large > 0.0 { norm = root_of(a.large, a.medium) * SCALE; }
    return real_or_nan(norm, !real_is_nan(a.small + a.medium + a.large));
}
