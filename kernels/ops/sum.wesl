// The sum. 32-bit integers add exactly, in 64 bits.

import gpureduce::element;
import gpureduce::element::{Real, Value};
import gpureduce::{real, wide};

@if(VALUE_INTEGER && !VALUE_64) alias Acc = wide::Wide;
@else alias Acc = Value;

@if(!VALUE_INTEGER || VALUE_64) alias Total = Value;
@elif(VALUE_UNSIGNED) alias Total = wide::U64;
@else alias Total = wide::I64;

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    @if(!VALUE_INTEGER || VALUE_64) return x;
    @elif(VALUE_UNSIGNED) return wide::from_u32(x);
    @else return wide::from_i32(x);
}

fn combine(a: Acc, b: Acc) -> Acc {
    @if(VALUE_INTEGER && !VALUE_64) return wide::add(a, b);
    @else return element::add(a, b);
}

fn finish(a: Acc) -> Total {
    @if(!VALUE_INTEGER || VALUE_64) return a;
    @else return Total(a);
}

fn to_real(a: Acc) -> Real {
    @if(!VALUE_INTEGER || VALUE_64) return element::to_real(a);
    @elif(VALUE_UNSIGNED) return wide::unsigned_to_real(a);
    @else return wide::signed_to_real(a);
}

// Keeps a scan of positive numbers from falling where two blocks, which are rounded separately, meet.
//
// `sum` is an output within a block, `part` the block's elements up to there, and `whole` all its elements.
// `limit` is the output at the block's end. Unless `part` exceeds `whole`, `sum` may not exceed `limit`.
@if(!VALUE_INTEGER)
fn capped(sum: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc {
    return element::choose(sum, limit, real::is_less(limit, sum) & !real::is_less(whole, part));
}
