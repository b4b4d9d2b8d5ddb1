// What finds an element's bin. Only comparisons of integer keys decide, so counts are exact.
//
// A bin's *threshold* is the least key that reaches its left edge.

import gpureduce::element::Value;
import gpureduce::order;
import gpureduce::soft::number::{DOUBLE, encode};
import gpureduce::soft::value::exactly;
import gpureduce::wide::Wide;

@if(VALUE_SOFT) alias Key = Wide;
@elif(VALUE_64) alias Key = i64;
@else alias Key = order::Key;

struct Ruler {
    // The keys from the first to the last are counted.
    first: Key,
    last: Key,
    // The bin of `last`. Later thresholds may be past the type's range, and mean nothing.
    last_bin: u32,
    // (position − origin) × scale is within half a bin of the truth. If none can be, scale is 0.
    origin: f32,
    scale: f32,
}

fn is_before(a: Key, b: Key) -> bool {
    @if(VALUE_SOFT) return gpureduce::wide::is_less_signed(a, b);
    @else return a < b;
}

@if(VALUE_SOFT)
fn float64_key(bits: Wide) -> Key {
    return bits ^ (order::sign_mask(bits) & Wide(0xffffffffu, 0x7fffffffu));
}

@elif(VALUE_64)
fn float64_key(bits: Wide) -> Key {
    let signed = bitcast<i64>((u64(bits.y) << 32u) | u64(bits.x));
    return signed ^ ((signed >> 63u) & 0x7fffffffffffffffli);
}

fn key_of(x: Value) -> Key {
    // NumPy compares these with the edges as float64.
    @if(VALUE_64 && VALUE_INTEGER) return float64_key(encode(exactly(x), DOUBLE));
    @else return order::to_key(x);
}

// Integers count from the first key, or float32 could not tell large ones apart.
fn position(x: Value, ruler: Ruler) -> f32 {
    @if(VALUE_INTEGER) return f32(bitcast<u32>(x - ruler.first));
    @else return x;
}
