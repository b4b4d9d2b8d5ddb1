// Classifies floats by their bits: on Vulkan, `x != x` does not find NaN.

import gpureduce::element::Real;
import gpureduce::soft::double::INFINITY;
import gpureduce::wide::Wide;

fn is_nan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn is_finite_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u;
}

fn is_nan_f64(x: f64) -> bool {
    return (bitcast<u64>(x) & 0x7ffffffffffffffflu) > 0x7ff0000000000000lu;
}

fn is_finite_f64(x: f64) -> bool {
    return (bitcast<u64>(x) & 0x7ffffffffffffffflu) < 0x7ff0000000000000lu;
}

// These two take the words of a float64.
fn is_nan_words(x: Wide) -> bool {
    return ((x.y & 0x7fffffffu) | min(x.x, 1u)) > INFINITY.y;
}

fn is_finite_words(x: Wide) -> bool {
    return (x.y & 0x7fffffffu) < INFINITY.y;
}

fn real_is_nan(x: Real) -> bool {
    @if(REAL_SOFT) return is_nan_words(x.words);
    @elif(REAL_64) return is_nan_f64(x);
    @else return is_nan_f32(x);
}

// `x`, or infinity if `overflows`. It chooses between bits, since compilers may assume that no float is
// infinite.
fn real_or_infinity(x: Real, overflows: bool) -> Real {
    @if(REAL_SOFT) return Real(select(x.words, INFINITY, overflows));
    @elif(REAL_64) return bitcast<f64>(select(bitcast<u64>(x), 0x7ff0000000000000lu, overflows));
    @else return bitcast<f32>(select(bitcast<u32>(x), 0x7f800000u, overflows));
}
