// The index of the first greatest element, or of the first NaN. −1 if nothing is selected.

import gpureduce::element::{Value, is_nan};
import gpureduce::order::{Key, first_key, is_before, is_same, last_key, later, to_canonical_key};
import gpureduce::position::wide_index;
import gpureduce::wide;

struct Acc { index: wide::Wide, score: Key }

// The identity's index has all bits set, so it loses every tie, and reads as −1.
fn identity() -> Acc {
    return Acc(~wide::Wide(), first_key());
}

fn candidate(x: Value, score: Key, index: u32) -> Acc {
    return Acc(wide_index(index), select(score, last_key(), is_nan(x)));
}

fn lift(x: Value, index: u32) -> Acc {
    return candidate(x, to_canonical_key(x), index);
}

fn combine(a: Acc, b: Acc) -> Acc {
    let b_wins = is_before(a.score, b.score) | (is_same(a.score, b.score) & wide::is_less(b.index, a.index));
    return Acc(select(a.index, b.index, b_wins), later(a.score, b.score));
}

fn finish(a: Acc) -> wide::I64 {
    return wide::I64(a.index);
}
