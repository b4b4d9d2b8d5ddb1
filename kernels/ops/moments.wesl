// The count, the extremes and the exact sums of integers of up to 16 bits and of their squares. Atomics can
// combine these, so reduce/atomic.wesl collects them for a variance. An accumulator holds up to 2¹⁵ elements.

import gpureduce::element::Value;
import gpureduce::ops::minmax;
import gpureduce::wide;

struct Acc { count: u32, ends: minmax::Acc, total: i32, squares: wide::Wide }

fn identity() -> Acc {
    return Acc(0u, minmax::identity(), 0, wide::Wide());
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(1u, minmax::lift(x, index), i32(x), wide::from_u32(u32(x * x)));
}

fn combine(a: Acc, b: Acc) -> Acc {
    return Acc(a.count + b.count, minmax::combine(a.ends, b.ends), a.total + b.total, wide::add(a.squares, b.squares));
}
