// From q to the ranks of two neighbours and a weight between them, rounding as `numpy.quantile` does.

import gpureduce::soft::number::{
    DOUBLE, Soft, add, decode, from_count, is_less, is_zero, multiply, one_half, subtract, to_integer,
};
import gpureduce::wide::Wide;

// What to do when a quantile falls between two elements.
const DOWN = 0u;
const UP = 1u;
const NEAREST = 2u;
const LINEAR = 3u;
const MIDPOINT = 4u;
const AVERAGED = 5u;

struct Method { rule: u32, counts_from_one: u32 }

// A row of `Method.table` in quantiles/_ranks.py: the bits of two float64.
struct Fraction { q: Wide, added: Wide }

var<uniform> method: Method;
// The distinct q, in rising order.
var<storage, read> fractions: array<Fraction>;

struct Ranks {
    low: u32,
    high: u32,
    // How much the element at `high` counts in a blend.
    weight: Soft,
}

fn ranks_of(fraction: u32, count: u32) -> Ranks {
    let last = max(count, 1u) - 1u;
    let first = method.counts_from_one;
    let multiple = multiply(from_count(last + first), decode(fractions[fraction].q, DOUBLE), DOUBLE);
    let place = add(multiple, decode(fractions[fraction].added, DOUBLE), DOUBLE);
    let floor = to_integer(place, false);
    let rest = subtract(place, from_count(floor), DOUBLE);
    let is_between = !is_zero(rest);
    let is_even_tie = !is_less(rest, one_half()) & !is_less(one_half(), rest) & (floor % 2u == 0u);
    let rounds_up = ((method.rule == UP) & is_between)
        | ((method.rule == NEAREST) & !is_less(rest, one_half()) & !is_even_tie)
        | ((method.rule == AVERAGED) & is_between);
    let chosen = floor + u32(rounds_up & (floor < 0xffffffffu));

    var weight = from_count(0u);
    if method.rule == LINEAR {
        weight = rest;
    } else if ((method.rule == MIDPOINT) & is_between) | ((method.rule == AVERAGED) & !is_between) {
        weight = one_half();
    }
    // Before the first element and after the last, both ranks are that element's.
    let low = min(max(chosen, first) - first, last);
    return Ranks(low, select(low + 1u, low, (chosen < first) | (low == last)), weight);
}
