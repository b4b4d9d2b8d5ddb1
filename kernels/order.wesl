// Elements as integer keys in the same order. Integer comparisons keep subnormals, and treat NaN alike on
// every driver: the keys of NaN lie beyond the keys of the infinities.

import gpureduce::element::Value;
import gpureduce::wide;

// A soft key is two words, so compare it only with the functions below. WGSL's bitwise operators do apply to
// it.
@if(VALUE_SOFT) alias Key = wide::Wide;
@elif(VALUE_INTEGER) alias Key = Value;
@elif(VALUE_64) alias Key = i64;
@else alias Key = i32;

fn last_key() -> Key {
    @if(VALUE_INTEGER) return to_key(gpureduce::element::highest());
    @elif(VALUE_SOFT) return Key(0xffffffffu, 0x7fffffffu);
    @elif(VALUE_64) return 0x7fffffffffffffffli;
    @else return 0x7fffffffi;
}

fn first_key() -> Key {
    return ~last_key();
}

fn is_before(a: Key, b: Key) -> bool {
    @if(!VALUE_SOFT) return a < b;
    @elif(VALUE_UNSIGNED) return wide::is_less(a, b);
    @else return wide::is_less_signed(a, b);
}

fn is_same(a: Key, b: Key) -> bool {
    @if(VALUE_SOFT) return all(a == b);
    @else return a == b;
}

fn earlier(a: Key, b: Key) -> Key {
    @if(VALUE_SOFT) return select(a, b, is_before(b, a));
    @else return min(a, b);
}

fn later(a: Key, b: Key) -> Key {
    @if(VALUE_SOFT) return select(a, b, is_before(a, b));
    @else return max(a, b);
}

// `as_key` and `as_value` only change the type, and keep the bits as they are.
fn as_key(x: Value) -> Key {
    @if(VALUE_SOFT) return x.words;
    @elif(VALUE_INTEGER) return x;
    @else return bitcast<Key>(x);
}

fn as_value(bits: Key) -> Value {
    @if(VALUE_SOFT || VALUE_INTEGER) return Value(bits);
    @else return bitcast<Value>(bits);
}

// All ones if negative, else zero.
fn sign_mask(bits: Key) -> Key {
    @if(VALUE_SOFT) return Key(bitcast<u32>(bitcast<i32>(bits.y) >> 31u));
    @elif(VALUE_64) return bits >> 63u;
    @else return bits >> 31u;
}

// Negative floats count away from zero, so their magnitude is flipped. −0 comes just before +0.
fn flip_negative(bits: Key) -> Key {
    return bits ^ (sign_mask(bits) & last_key());
}

fn to_key(x: Value) -> Key {
    @if(VALUE_INTEGER) return as_key(x);
    @else return flip_negative(as_key(x));
}

fn from_key(key: Key) -> Value {
    @if(VALUE_INTEGER) return as_value(key);
    @else return as_value(flip_negative(key));
}

// Like `to_key`, but equal elements have equal keys: both zeros give 0.
fn to_canonical_key(x: Value) -> Key {
    @if(VALUE_INTEGER) return as_key(x);
    @elif(VALUE_SOFT) return wide::add(to_key(x), wide::from_u32(x.words.y >> 31u));
    @else return to_key(x) - sign_mask(as_key(x));
}

// A key as an unsigned number in the same order, to be cut into digits. The low word is first.
@if(VALUE_64) alias Unsigned = wide::Wide;
@else alias Unsigned = u32;

fn sign_bit() -> Unsigned {
    @if(VALUE_UNSIGNED) return Unsigned();
    @elif(VALUE_64) return Unsigned(0u, 0x80000000u);
    @else return 0x80000000u;
}

fn to_unsigned(key: Key) -> Unsigned {
    @if(VALUE_SOFT) return key ^ sign_bit();
    @elif(VALUE_64) return wide::from_u64(bitcast<u64>(key)) ^ sign_bit();
    @else return bitcast<u32>(key) ^ sign_bit();
}

fn from_unsigned(unsigned: Unsigned) -> Key {
    let bits = unsigned ^ sign_bit();
    @if(VALUE_SOFT) return bits;
    @elif(VALUE_64) return bitcast<Key>((u64(bits.y) << 32u) | u64(bits.x));
    @else return bitcast<Key>(bits);
}
