// The Euclidean norm. Very small and very large elements are scaled before they are squared, and
// summed apart, so that no square leaves the type's range (Blue's method).

import gpureduce::element::{Real, Value, real_or_nan, to_real};
import gpureduce::float::real_is_nan;
import gpureduce::real::{add, choose, is_less, is_positive, magnitude, multiply, one, power_of_two, root};

struct Acc { small: Real, medium: Real, large: Real }

// Elements are medium from 2^−LIMIT to 2^LIMIT. Small and large elements are brought nearer to 1 by 2^SCALE.
@if(REAL_64) const LIMIT = 400i;
@else const LIMIT = 40i;
@if(REAL_64) const SCALE = 600i;
@else const SCALE = 84i;

fn identity() -> Acc {
    return Acc();
}

fn square(x: Real) -> Real {
    return multiply(x, x);
}

fn lift(x: Value, index: u32) -> Acc {
    let size = magnitude(to_real(x));
    let is_small = is_less(size, power_of_two(-LIMIT));
    let is_large = is_less(power_of_two(LIMIT), size);
    let scale = choose(choose(one(), power_of_two(SCALE), is_small), power_of_two(-SCALE), is_large);
    let squared = square(multiply(size, scale));
    return Acc(
        choose(Real(), squared, is_small),
        choose(squared, Real(), is_small | is_large),
        choose(Real(), squared, is_large),
    );
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(add(a.small, b.small), add(a.medium, b.medium), add(a.large, b.large));
}

// At most two neighbouring sums can matter. The lesser of them is brought to the scale of the greater.
fn finish(a: Acc) -> Real {
    let has_large = is_positive(a.large);
    let lesser = multiply(root(choose(a.small, a.medium, has_large)), power_of_two(-SCALE));
    let both = root(add(choose(a.medium, a.large, has_large), square(lesser)));
    let unscaled = multiply(both, choose(one(), power_of_two(SCALE), has_large));
    let norm = choose(lesser, unscaled, has_large | is_positive(a.medium));
    return real_or_nan(norm, !(real_is_nan(a.small) | real_is_nan(a.medium) | real_is_nan(a.large)));
}
