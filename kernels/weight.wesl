// The weight of the element that `lift` is being given. Only weighted operators read it.

import gpureduce::element::Real;
import gpureduce::soft::double;
import gpureduce::soft::number::{DOUBLE, SINGLE, Soft, decode, encode};
import gpureduce::wide::Wide;

var<private> weight: Real;

@if(REAL_64) const FORMAT = DOUBLE;
@else const FORMAT = SINGLE;

fn of_single(x: f32) -> Real {
    @if(REAL_SOFT) return double::nearest(decode(Wide(bitcast<u32>(x), 0u), SINGLE));
    @else return Real(x);
}

// From the two words of a float64, which needs no device feature.
fn of_double(words: Wide) -> Real {
    @if(REAL_SOFT) return Real(words);
    @elif(REAL_64) return bitcast<f64>((u64(words.y) << 32u) | u64(words.x));
    @else return bitcast<f32>(encode(decode(words, DOUBLE), SINGLE).x);
}

// For a finite number.
fn exactly(x: Real) -> Soft {
    @if(REAL_SOFT) return decode(x.words, DOUBLE);
    @elif(REAL_64) return decode(Wide(u32(bitcast<u64>(x) & 0xfffffffflu), u32(bitcast<u64>(x) >> 32u)), DOUBLE);
    @else return decode(Wide(bitcast<u32>(x), 0u), SINGLE);
}
