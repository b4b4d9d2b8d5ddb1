// The selected element with the greatest index. NaN if nothing is selected, or 0 for integers.
//
// Keeping the index lets elements be combined in any order.

import gpureduce::element::{Value, real_or_nan};
import gpureduce::order::{Key, as_key, as_value};
import gpureduce::position::wide_index;
import gpureduce::wide;

// The greatest priority wins. It is signed, since a scan's initial element has the index −1.
struct Acc { priority: wide::Wide, bits: Key }

fn identity() -> Acc {
    @if(VALUE_INTEGER) let nothing = Value();
    @else let nothing = real_or_nan(Value(), false);
    return Acc(wide::Wide(0u, 0x80000000u), as_key(nothing));
}

fn with_priority(x: Value, priority: wide::Wide) -> Acc {
    return Acc(priority, as_key(x));
}

fn lift(x: Value, index: u32) -> Acc {
    return with_priority(x, wide_index(index));
}

fn combine(a: Acc, b: Acc) -> Acc {
    let b_wins = wide::is_less_signed(a.priority, b.priority);
    return Acc(select(a.priority, b.priority, b_wins), select(a.bits, b.bits, b_wins));
}

fn finish(a: Acc) -> Value {
    return as_value(a.bits);
}
