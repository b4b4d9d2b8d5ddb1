// The variance, from merged means and squared deviations (Chan, Golub and LeVeque).

import gpureduce::element::{Real, Value, choose, is_finite, real_is_finite, real_or_nan};
import gpureduce::float::real_or_infinity;
import gpureduce::ops::squares;
import gpureduce::order::{is_before, to_key};
import gpureduce::real;
import gpureduce::real::{add, divide, multiply, subtract};
import gpureduce::scaled;
import gpureduce::scaled::Scaled;
import gpureduce::soft::value::bits_of;
import gpureduce::soft::words::negated;
import gpureduce::wide;

// The mean is `pivot + offset`, where the pivot lies among the elements. So the differences of
// means stay accurate however far the data lies from zero.
struct Acc { count: wide::Wide, pivot: Value, offset: Real, squared_deviations: squares::Squares }

fn identity() -> Acc {
    return Acc();
}

// Floats are halved this many times, so that neither a difference of finite ones nor the sum of three
// differences in `lift_four` overflows. An offset that is not finite then proves that an element was not.
@if(VALUE_INTEGER || BOUNDED) const HALVINGS = 0i;
@else const HALVINGS = 3i;

fn halved(x: Value) -> Value {
    @if(VALUE_INTEGER || BOUNDED) return x;
    @elif(REAL_64) return multiply(x, real::power_of_two(-HALVINGS));
    // Copying the sign changes nothing. Without it, NVIDIA's compiler subtracts first and halves afterwards.
    @else return bitcast<f32>(bitcast<u32>(x * real::power_of_two(-HALVINGS)) | (bitcast<u32>(x) & 0x80000000u));
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(wide::from_u32(1u), halved(x), Real(), squares::Squares());
}

fn difference(x: Value, y: Value) -> Real {
    @if(!VALUE_INTEGER) return subtract(x, y);
    @elif(REAL_SOFT) {
        let is_negative = is_before(to_key(x), to_key(y));
        let wrapped = wide::add(bits_of(x), negated(bits_of(y)));
        let gap = wide::unsigned_to_real(select(wrapped, negated(wrapped), is_negative));
        return real::choose(gap, real::opposite(gap), is_negative);
    }
    @else {
        @if(VALUE_64) let gap = Real(bitcast<u64>(max(x, y)) - bitcast<u64>(min(x, y)));
        @else let gap = Real(bitcast<u32>(max(x, y)) - bitcast<u32>(min(x, y)));
        return select(gap, -gap, x < y);
    }
}

// Takes the deviations straight from the mean of the chosen elements. That is half the work of three
// `combine`s.
@if(!VALUE_64)
fn lift_four(x: vec4<Value>, chosen: vec4<bool>) -> Acc {
    let count = dot(vec4u(chosen), vec4(1u));
    let pivot = halved(select(select(select(x.w, x.z, chosen.z), x.y, chosen.y), x.x, chosen.x));
    let gaps = select(vec3f(), vec3(difference(halved(x.y), pivot), difference(halved(x.z), pivot), difference(halved(x.w), pivot)), chosen.yzw);
    let offset = dot(gaps, vec3f(select(select(0.5, 1.0 / 3.0, count == 3u), 0.25, count == 4u)));
    return Acc(wide::from_u32(count), pivot, offset, squares::of_four(select(vec4f(), vec4(0.0, gaps) - offset, chosen)));
}

// It has no branches, and within a whole batch the counts are constants, so the weights fold away.
fn combine(a: Acc, b: Acc) -> Acc {
    let a_count = wide::unsigned_to_real(a.count);
    let b_count = wide::unsigned_to_real(b.count);
    let b_share = divide(b_count, real::greater(add(a_count, b_count), real::one()));
    let a_pivot = choose(a.pivot, b.pivot, wide::is_zero(a.count));
    let b_pivot = choose(b.pivot, a.pivot, wide::is_zero(b.count));
    let shift = add(difference(b_pivot, a_pivot), subtract(b.offset, a.offset));
    return Acc(
        wide::add(a.count, b.count),
        a_pivot,
        add(a.offset, multiply(shift, b_share)),
        squares::joined(a.squared_deviations, b.squared_deviations, multiply(a_count, b_share), shift),
    );
}

fn is_defined(a: Acc) -> bool {
    return !wide::is_zero(a.count) && is_finite(a.pivot) && real_is_finite(a.offset);
}

// The squared deviations over `count - ddof`. As in NumPy, too few elements divide by zero.
fn mean_square(a: Acc, ddof: Real) -> Scaled {
    let freedom = subtract(wide::unsigned_to_real(a.count), ddof);
    let has_freedom = real::is_positive(freedom);
    let total = squares::as_scaled(a.squared_deviations);
    let quotient = divide(total.significand, real::choose(real::one(), freedom, has_freedom));
    let has_value = is_defined(a) && (has_freedom || !scaled::is_zero(total));
    return scaled::of_real(real_or_nan(real_or_infinity(quotient, !has_freedom), has_value), total.exponent + 2 * HALVINGS);
}

fn finish_with(a: Acc, ddof: Real) -> Real {
    return scaled::to_real(mean_square(a, ddof));
}

fn finish(a: Acc) -> Real {
    return finish_with(a, Real());
}
