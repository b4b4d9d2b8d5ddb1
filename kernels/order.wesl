// Elements as integer keys in the same order. Integer comparisons keep subnormals and treat NaN
// alike on every driver: its keys lie beyond those of the infinities.

import gpureduce::element::Value;

@if(VALUE_INTEGER) alias Key = Value;
@elif(VALUE_64) alias Key = i64;
@else alias Key = i32;

fn last_key() -> Key {
    @if(VALUE_INTEGER) return gpureduce::element::highest();
    @elif(VALUE_64) return 0x7fffffffffffffffli;
    @else return 0x7fffffffi;
}

fn first_key() -> Key {
    return ~last_key();
}

// All ones if negative, else zero.
fn sign_mask(bits: Key) -> Key {
    @if(VALUE_64) return bits >> 63u;
    @else return bits >> 31u;
}

// Negative floats count away from zero, so their magnitude is flipped. −0 comes just before +0.
fn flip_negative(bits: Key) -> Key {
    return bits ^ (sign_mask(bits) & last_key());
}

fn to_key(x: Value) -> Key {
    @if(VALUE_INTEGER) return x;
    @else return flip_negative(bitcast<Key>(x));
}

fn from_key(key: Key) -> Value {
    @if(VALUE_INTEGER) return key;
    @else return bitcast<Value>(flip_negative(key));
}

// Like `to_key`, but equal elements have equal keys: both zeros give 0.
fn to_level(x: Value) -> Key {
    @if(VALUE_INTEGER) return x;
    @else return to_key(x) - sign_mask(bitcast<Key>(x));
}
