// The greatest magnitude. It is unsigned for integers, so that the least one's fits.

import gpureduce::element::Value;
import gpureduce::order::last_key;

@if(!VALUE_INTEGER) alias Acc = gpureduce::order::Key;
@elif(VALUE_64) alias Acc = u64;
@else alias Acc = u32;

fn identity() -> Acc {
    // As a float, −1 is a NaN: the result when nothing is selected.
    @if(!VALUE_INTEGER) return Acc(-1);
    @else return Acc(0);
}

fn lift(x: Value, index: u32) -> Acc {
    @if(!VALUE_INTEGER) return bitcast<Acc>(x) & last_key();
    @elif(VALUE_UNSIGNED) return x;
    @else return select(bitcast<Acc>(x), Acc(0) - bitcast<Acc>(x), x < Value(0));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return max(a, b);
}

@if(!VALUE_INTEGER)
fn finish(a: Acc) -> Value {
    return bitcast<Value>(a);
}
