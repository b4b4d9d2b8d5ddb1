// The greatest magnitude. For integers it is unsigned, so that the magnitude of the least integer fits.

import gpureduce::element::Value;
import gpureduce::order::{Key, as_key, as_value, last_key, later};
import gpureduce::soft::words::negated;
import gpureduce::wide;

@if(!VALUE_INTEGER) alias Acc = Key;
@elif(VALUE_SOFT) alias Acc = wide::U64;
@elif(VALUE_64) alias Acc = u64;
@else alias Acc = u32;

fn identity() -> Acc {
    // With all bits set, it reads as NaN: the result when nothing is selected.
    @if(!VALUE_INTEGER) return ~Acc();
    @else return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    @if(!VALUE_INTEGER) return as_key(x) & last_key();
    @elif(VALUE_UNSIGNED) return x;
    @elif(VALUE_SOFT) return Acc(select(x.words, negated(x.words), x.words.y >= 0x80000000u));
    @else return select(bitcast<Acc>(x), Acc(0) - bitcast<Acc>(x), x < Value(0));
}

fn combine(a: Acc, b: Acc) -> Acc {
    @if(!VALUE_INTEGER) return later(a, b);
    @elif(VALUE_SOFT) return Acc(select(a.words, b.words, wide::is_less(a.words, b.words)));
    @else return max(a, b);
}

@if(!VALUE_INTEGER)
fn finish(a: Acc) -> Value {
    return as_value(a);
}
