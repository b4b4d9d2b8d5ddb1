// The least and the greatest element. A NaN ends up at one end or the other, by its sign.

import gpureduce::element::{Value, is_nan, real_or_nan};
import gpureduce::order::{Key, earlier, first_key, from_key, last_key, later, to_key};

struct Acc { low: Key, high: Key }
struct MinMax { min: Value, max: Value }

fn identity() -> Acc {
    return Acc(last_key(), first_key());
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(to_key(x), to_key(x));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(earlier(a.low, b.low), later(a.high, b.high));
}

fn finish(a: Acc) -> MinMax {
    let low = from_key(a.low);
    let high = from_key(a.high);
    @if(VALUE_INTEGER) return MinMax(low, high);
    @else {
        // The identity's keys are NaNs too, so selecting nothing gives NaN.
        let ordered = !is_nan(low) && !is_nan(high);
        return MinMax(real_or_nan(low, ordered), real_or_nan(high, ordered));
    }
}
