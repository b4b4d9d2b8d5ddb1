// Writes a quantile, given its two neighbours.

import gpureduce::element::{Value, is_finite};
import gpureduce::quantiles::ranks::{ONE_HALF, bits_of_native, native};
import gpureduce::soft::number;
import gpureduce::soft::number::{DOUBLE, Format, SINGLE, from_count, multiply, rounded, subtract};
import gpureduce::soft::value::{bits_of, exactly};
import gpureduce::wide;
import gpureduce::wide::Wide;

struct ResultJob { quantiles: u32, channels: u32 }

var<uniform> result_job: ResultJob;
// For each q that was asked for, its place among the distinct ones.
var<storage, read> fraction_places: array<u32>;
var<storage, read_write> quantiles_result: array<u32>;
// With EXACT_READOUT, the quantiles again as float64, for the host. A float32 cannot hold every integer.
var<storage, read_write> exact_readout: array<Wide>;

@if(VALUE_64) const REAL = DOUBLE;
@else const REAL = SINGLE;

fn nan(format: Format) -> Wide {
    return select(Wide(0x7fc00000u, 0u), Wide(0u, 0x7ff80000u), format.exponent_bits > 8u);
}

// NumPy's formula, which starts from the nearer element. An infinity counts only if it has weight.
fn blend(low: Value, high: Value, weight: Wide, format: Format) -> Wide {
    // A median filter comes this way for nearly every element.
    @if(!VALUE_INTEGER) if wide::is_zero(weight) {
        return bits_of(low);
    }
    if !is_finite(low) || !is_finite(high) {
        let takes_low = is_finite(high) | all(bits_of(low) == bits_of(high));
        return select(select(nan(format), bits_of(high), is_finite(low)), bits_of(low), takes_low);
    }
    let is_near_low = wide::is_less(weight, ONE_HALF);
    @if(NATIVE_DOUBLES) {
        let step = (widened(high) - widened(low)) * (native(weight) - f64(u32(!is_near_low)));
        let blended = bits_of_native(select(widened(high), widened(low), is_near_low) + native(bits_of_native(step)));
        return select(number::encode(number::decode(blended, DOUBLE), SINGLE), blended, format.exponent_bits > 8u);
    }
    @else {
        let ends = array(rounded(exactly(low), DOUBLE), rounded(exactly(high), DOUBLE));
        let lever = subtract(number::decode(weight, DOUBLE), from_count(u32(!is_near_low)), DOUBLE);
        let step = multiply(subtract(ends[1], ends[0], DOUBLE), lever, DOUBLE);
        return number::encode(number::add(number::choose(ends[1], ends[0], is_near_low), step, DOUBLE), format);
    }
}

// Converts an element of 32 bits exactly. A GPU's own conversion may flush a subnormal.
fn widened(x: Value) -> f64 {
    @if(VALUE_INTEGER) return f64(x);
    @else {
        const LEAST = 1.401298464324817e-45lf;
        let size = bitcast<u32>(x) & 0x7fffffffu;
        return select(f64(x), f64(size) * select(LEAST, -LEAST, bitcast<i32>(x) < 0), size < 0x800000u);
    }
}

// `is_valid` is false if nothing was selected, or a NaN was.
fn write_quantile(nth: u32, channel: u32, low: Value, high: Value, weight: Wide, is_valid: bool) {
    let place = nth * result_job.channels + channel;
    @if(BLENDS) let bits = select(nan(REAL), blend(low, high, weight, REAL), is_valid);
    @elif(VALUE_INTEGER) let bits = select(Wide(), bits_of(low), is_valid);
    @else let bits = select(nan(REAL), bits_of(low), is_valid);
    @if(VALUE_64) {
        quantiles_result[2u * place] = bits.x;
        quantiles_result[2u * place + 1u] = bits.y;
    }
    @else quantiles_result[place] = bits.x;
    @if(EXACT_READOUT) exact_readout[place] = select(nan(DOUBLE), blend(low, high, weight, DOUBLE), is_valid);
}
