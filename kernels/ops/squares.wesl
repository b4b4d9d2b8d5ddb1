// A sum of weighted squares. The squares of floats can leave the type's range, so unless the elements
// are integers or BOUNDED, the sum is counted in a *unit*: the power of two of the largest root so far.

import gpureduce::element::Real;
import gpureduce::real;
import gpureduce::real::{BIAS, add, multiply};
import gpureduce::scaled;

struct Squares {
    total: Real,
    // The unit's biased exponent. For float32 it stays in the bits where a float has it, which saves shifts.
    @if(!VALUE_INTEGER && !BOUNDED) unit: i32,
}

// a + b + weight × root².
fn joined(a: Squares, b: Squares, weight: Real, root: Real) -> Squares {
    @if(VALUE_INTEGER || BOUNDED) return Squares(add(add(a.total, b.total), multiply(multiply(root, weight), root)));
    @elif(REAL_64) {
        let unit = max(max(a.unit, b.unit), real::biased_exponent(root));
        let near_one = times_power_of_two(root, BIAS - unit);
        let earlier = add(times_power_of_two(a.total, 2 * (a.unit - unit)), times_power_of_two(b.total, 2 * (b.unit - unit)));
        return Squares(add(earlier, multiply(multiply(near_one, weight), near_one)), unit);
    }
    @else {
        let unit = max(max(a.unit, b.unit), bitcast<i32>(root) & 0x7f800000);
        let factors = vec3(bitcast<f32>(a.unit), bitcast<f32>(b.unit), root) * bitcast<f32>(0x7f000000 - unit);
        return Squares(dot(vec3(a.total, b.total, weight) * factors, factors), unit);
    }
}

// The sum of the squares of four float32.
fn of_four(roots: vec4f) -> Squares {
    @if(VALUE_INTEGER || BOUNDED) return Squares(dot(roots, roots));
    @else {
        let sizes = abs(roots);
        let unit = bitcast<i32>(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w))) & 0x7f800000;
        let near_one = roots * bitcast<f32>(0x7f000000 - unit);
        return Squares(dot(near_one, near_one), unit);
    }
}

// x × 2^exponent, which must not overflow. A product too small to be a normal number is zero.
fn times_power_of_two(x: Real, exponent: i32) -> Real {
    let biased = real::biased_exponent(x);
    return real::choose(Real(), real::with_exponent_added(x, exponent), min(biased, biased + exponent) > 0);
}

fn as_scaled(a: Squares) -> scaled::Scaled {
    @if(VALUE_INTEGER || BOUNDED) return scaled::of_real(a.total, 0);
    @elif(REAL_64) return scaled::of_real(a.total, 2 * (a.unit - BIAS));
    @else return scaled::of_real(a.total, 2 * ((a.unit >> 23u) - BIAS));
}
