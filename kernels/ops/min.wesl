// The least element. Every NaN takes the first key, so that it wins.

import gpureduce::element::{Value, highest};
import gpureduce::ops::max::{Acc, finish};
import gpureduce::order::{earlier, first_key, is_before, last_key, to_key};

fn identity() -> Acc {
    return last_key();
}

fn lift(x: Value, index: u32) -> Acc {
    return select(to_key(x), first_key(), is_before(to_key(highest()), to_key(x)));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return earlier(a, b);
}
