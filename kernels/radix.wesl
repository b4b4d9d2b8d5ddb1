// The *keys* that radix sorts and selections cut into digits: unsigned integers in the order of the elements.
// A source of few bits has short keys (KEY_SHORT), and so takes few passes.

import gpureduce::element::{Value, choose, is_nan};
import gpureduce::order::{Key, Unsigned, from_key, from_unsigned, is_same, to_key, to_canonical_key, to_unsigned};

// Added to a signed short key, so that the least key is zero.
@if(KEY_SHORT) const BIAS: u32 = constants::KEY_BIAS;

// A word of the greatest key, and the bits to flip in each word to sort from the greatest down.
struct SortOrder { greatest: u32, flips: u32 }

var<uniform> sort_order: SortOrder;

// The key of a float16. It is computed in integers, since `pack2x16float` may flush subnormals.
fn half_key(x: f32) -> u32 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = min((magnitude >> 13u) - (112u << 10u), 0x7c00u);
    let half = select(normal, u32(abs(x) * 0x1p24f), magnitude < (113u << 23u));
    return select(0x8000u + half, 0x7fffu - half, bitcast<i32>(x) < 0);
}

fn radix_key(x: Value) -> Unsigned {
    @if(KEY_HALF) return half_key(x);
    @elif(KEY_BFLOAT) return bitcast<u32>(to_key(x) >> 16u) + BIAS;
    @elif(KEY_STEPS) return bitcast<u32>(i32(round(x * f32(constants::KEY_STEP_COUNT)))) + BIAS;
    @elif(KEY_SHORT) return bitcast<u32>(x) + BIAS;
    @else return to_unsigned(to_key(x));
}

fn value_of(key: Unsigned) -> Value {
    @if(KEY_SHORT) return bitcast<Value>(key - BIAS);
    @else return from_key(from_unsigned(key));
}

// The order of NumPy's sort: both zeros are equal, and a NaN of either sign is the greatest.
// No float gets the very last key, which is left for elements that are not there.
fn sort_key(x: Value) -> Unsigned {
    @if(VALUE_INTEGER) return radix_key(x) ^ Unsigned(sort_order.flips);
    @else {
        let signless = choose(x, Value(), is_same(to_canonical_key(x), Key()));
        return select(radix_key(signless), Unsigned(sort_order.greatest - 1u), is_nan(x)) ^ Unsigned(sort_order.flips);
    }
}
