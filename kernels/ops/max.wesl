// The greatest element. Every NaN takes the last key, so that it wins.

import gpureduce::element::{Value, is_nan, lowest, real_or_nan};
import gpureduce::order::{Key, first_key, from_key, is_before, last_key, later, to_key};

alias Acc = Key;

fn identity() -> Acc {
    return first_key();
}

fn lift(x: Value, index: u32) -> Acc {
    // Only a NaN can come before the lowest number.
    return select(to_key(x), last_key(), is_before(to_key(x), to_key(lowest())));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return later(a, b);
}

// The identity's key is a NaN too, so selecting nothing gives NaN.
fn finish(a: Acc) -> Value {
    @if(VALUE_INTEGER) return from_key(a);
    @else return real_or_nan(from_key(a), !is_nan(from_key(a)));
}
