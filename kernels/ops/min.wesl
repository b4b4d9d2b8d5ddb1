// The least element. Every NaN takes the first key, so that it wins.

import gpureduce::element::{Value, is_nan};
import gpureduce::ops::max::{Acc, finish};
import gpureduce::order::{earlier, first_key, last_key, to_key};

fn identity() -> Acc {
    return last_key();
}

fn lift(x: Value, index: u32) -> Acc {
    return select(to_key(x), first_key(), is_nan(x));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return earlier(a, b);
}
