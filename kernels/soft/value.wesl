// Elements as bits, and as `Soft` numbers.

import gpureduce::element::Value;
import gpureduce::soft::number::{DOUBLE, SINGLE, Soft, decode, from_signed};
import gpureduce::wide;
import gpureduce::wide::Wide;

// What NumPy computes with, for this type of element.
@if(!VALUE_INTEGER && !VALUE_64) const FORMAT = SINGLE;
@else const FORMAT = DOUBLE;

fn bits_of(x: Value) -> Wide {
    @if(VALUE_SOFT) return x.words;
    @elif(VALUE_64) return Wide(u32(bitcast<u64>(x) & 0xfffffffflu), u32(bitcast<u64>(x) >> 32u));
    @elif(VALUE_INTEGER && !VALUE_UNSIGNED) return wide::from_i32(x);
    @else return wide::from_u32(bitcast<u32>(x));
}

fn from_bits(bits: Wide) -> Value {
    @if(VALUE_SOFT) return Value(bits);
    @elif(VALUE_64) return bitcast<Value>((u64(bits.y) << 32u) | u64(bits.x));
    @else return bitcast<Value>(bits.x);
}

// A finite element as a soft number. A 64-bit integer must then be rounded before it is an operand.
fn exactly(x: Value) -> Soft {
    let bits = bits_of(x);
    @if(!VALUE_INTEGER) return decode(bits, FORMAT);
    @elif(VALUE_UNSIGNED) return Soft(false, 0, bits);
    @else return from_signed(bits);
}
