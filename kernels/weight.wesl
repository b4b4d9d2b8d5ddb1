// The weight of the element that `lift` is being given. Only weighted operators read it.
// With WEIGHT_64 it is a float64, as two words, since a float32 could not hold every weight.

import gpureduce::convert;
import gpureduce::element::Real;
import gpureduce::float::is_finite_words;
import gpureduce::scaled;
import gpureduce::scaled::Scaled;
import gpureduce::soft::double;
import gpureduce::wide::Wide;

@if(WEIGHT_64) alias Weight = Wide;
@else alias Weight = f32;

var<private> weight: Weight;

fn as_double() -> double::F64 {
    @if(WEIGHT_64) return double::F64(weight);
    @else return double::F64(convert::double_of_single(weight));
}

fn as_scaled() -> Scaled {
    @if(REAL_SOFT) return scaled::of_real(as_double(), 0);
    @elif(!WEIGHT_64) return scaled::of_real(Real(weight), 0);
    @elif(REAL_64) return scaled::of_real(bitcast<f64>((u64(weight.y) << 32u) | u64(weight.x)), 0);
    @else return scaled_double(weight);
}

// Keeps all the range of a float64, and the digits of a float32.
@if(!REAL_64)
fn scaled_double(words: Wide) -> Scaled {
    let x = double::unpacked(double::F64(words));
    let size = f32(x.digits.y) + f32(x.digits.x) * 0x1p-32f;
    let beyond = (words.y & 0x80000000u) | 0x7f800000u | u32(gpureduce::float::is_nan_words(words));
    let bits = select(beyond, bitcast<u32>(select(size, -size, x.negative)), is_finite_words(words));
    return scaled::of_real(bitcast<f32>(bits), x.exponent + 32);
}
