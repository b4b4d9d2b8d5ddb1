// The codes of elements. A source of few bits has short codes, and so takes few passes.

import gpureduce::element::{Value, choose, is_nan};
import gpureduce::order::{to_key, to_level};
import gpureduce::quantiles::goals::{Code, Goal};
import gpureduce::quantiles::keys::{Key, key_of, value_of};

// Added to a signed short code, so that the least one is zero.
@if(CODE_SHORT) const BIAS: u32 = constants::CODE_BIAS;

// With TOP: k, and the bits to flip in a value's code so that the best comes first.
struct TopJob { wanted: u32, flips: u32 }

var<uniform> top_job: TopJob;

// The code of a float16. It is computed in integers, since `pack2x16float` may flush subnormals.
fn half_code(x: f32) -> u32 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = min((magnitude >> 13u) - (112u << 10u), 0x7c00u);
    let half = select(normal, u32(abs(x) * 0x1p24f), magnitude < (113u << 23u));
    return select(0x8000u + half, 0x7fffu - half, bitcast<i32>(x) < 0);
}

fn value_code(x: Value) -> Key {
    @if(CODE_HALF) return half_code(x);
    @elif(CODE_BFLOAT) return bitcast<u32>(to_key(x) >> 16u) + BIAS;
    @elif(CODE_STEPS) return bitcast<u32>(i32(round(x * f32(constants::CODE_STEP_COUNT)))) + BIAS;
    @elif(CODE_SHORT) return bitcast<u32>(x) + BIAS;
    @else return key_of(x);
}

// With TOP the order is that of `argmax`: NaN is best, both zeros are equal, and the index breaks ties.
fn code_of(x: Value, index: u32) -> Code {
    @if(TOP) {
        let signless = choose(x, Value(), gpureduce::order::is_same(to_level(x), to_level(Value())));
        return Code(index, select(value_code(signless) ^ Key(top_job.flips), Key(), is_nan(x)));
    }
    @else return value_code(x);
}

// The element that a goal stands for, after the last pass. A float's short code does not say how the
// driver rounded it, so its witness is used.
fn element_of(goal: Goal) -> Value {
    @if(TALLY_WITNESS) return bitcast<Value>(goal.witness);
    @elif(CODE_SHORT) return bitcast<Value>(goal.prefix - BIAS);
    @else return value_of(goal.prefix);
}
