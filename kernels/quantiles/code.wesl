// The codes of elements. A source of few bits has short codes, and so takes few passes.

import gpureduce::element::Value;
import gpureduce::order::{Key, first_key, from_key, to_key};
import gpureduce::quantiles::goals::{Code, Goal};

// What makes the least key, or the least number of steps, zero.
@if(CODE_SHORT) fn bias() -> Code { return constants::CODE_BIAS; }
@elif(VALUE_SOFT) fn bias() -> Code { return first_key(); }
@else fn bias() -> Code { return bitcast<Code>(first_key()); }

// In integers, since `pack2x16float` may flush subnormals.
fn half_code(x: f32) -> Code {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = min((magnitude >> 13u) - (112u << 10u), 0x7c00u);
    let half = select(normal, u32(abs(x) * 0x1p24f), magnitude < (113u << 23u));
    return select(0x8000u + half, 0x7fffu - half, bitcast<i32>(x) < 0);
}

fn code_of(x: Value) -> Code {
    @if(CODE_HALF) return half_code(x);
    @elif(CODE_BFLOAT) return bitcast<u32>(to_key(x) >> 16u) + bias();
    @elif(CODE_STEPS) return bitcast<u32>(i32(round(x * f32(constants::CODE_STEP_COUNT)))) + bias();
    // This bias has no low word, so nothing carries.
    @elif(VALUE_SOFT) return to_key(x) + bias();
    @else return bitcast<Code>(to_key(x)) + bias();
}

// After the last pass. A float's short code does not say how the driver rounded it; a witness does.
fn element_of(goal: Goal) -> Value {
    @if(TALLY_WITNESS) return bitcast<Value>(goal.witness);
    @elif(VALUE_SOFT) return from_key(goal.prefix - bias());
    @else return from_key(bitcast<Key>(goal.prefix - bias()));
}
