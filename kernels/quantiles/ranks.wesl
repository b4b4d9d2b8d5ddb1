// From q to the ranks of two neighbours and a weight between them, rounding as `numpy.quantile` does.
//
// With NATIVE_DOUBLES the device computes in float64. Soft floats give the same bits, but their long
// code takes a GPU about 8 µs to fetch.

import gpureduce::soft::double;
import gpureduce::soft::number::{DOUBLE, add, decode, encode, from_count, multiply, subtract, to_integer};
import gpureduce::wide;
import gpureduce::wide::Wide;

// What to do when a quantile falls between two elements. The rule 0 takes the lower element.
const UP = 1u;
const NEAREST = 2u;
const LINEAR = 3u;
const MIDPOINT = 4u;
const AVERAGED = 5u;

// `zero` is always 0. The compiler cannot know that, so XOR with it keeps a product from being fused with a
// sum.
struct Method { rule: u32, counts_from_one: u32, zero: u32 }

// The bits of two float64. A quantile's place among n elements is about n × q + added.
struct Fraction { q: Wide, added: Wide }

var<uniform> method: Method;
// The distinct q, in rising order.
var<storage, read> fractions: array<Fraction>;

struct Ranks {
    low: u32,
    high: u32,
    // How much the element at `high` counts in a blend, as the bits of a float64.
    weight: Wide,
}

const ONE_HALF = Wide(0u, 0x3fe00000u);

fn native(bits: Wide) -> f64 {
    return bitcast<f64>((u64(bits.y) << 32u) | u64(bits.x ^ method.zero));
}

fn bits_of_native(x: f64) -> Wide {
    return wide::from_u64(bitcast<u64>(x));
}

// A place between two elements: the rank of the lower element, and the fraction that is left, as a float64.
struct Split { floor: u32, rest: Wide }

fn split_place(steps: u32, fraction: Fraction) -> Split {
    @if(NATIVE_DOUBLES) {
        let place = native(bits_of_native(f64(steps) * native(fraction.q))) + native(fraction.added);
        return Split(u32(place), bits_of_native(place - f64(u32(place))));
    }
    @else {
        let place = add(multiply(from_count(steps), decode(fraction.q, DOUBLE), DOUBLE), decode(fraction.added, DOUBLE), DOUBLE);
        let floor = to_integer(place, false);
        return Split(floor, encode(subtract(place, from_count(floor), DOUBLE), DOUBLE) & Wide(~0u, 0x7fffffffu));
    }
}

// Whether the quantile lies past the elements that together weigh `reached`, as NumPy decides it.
fn falls_short(reached: double::F64, total: double::F64, fraction: u32) -> bool {
    return double::is_zero(reached) | double::is_less(double::divide(reached, total), double::F64(fractions[fraction].q));
}

fn ranks_of(fraction: u32, count: u32) -> Ranks {
    let last = max(count, 1u) - 1u;
    let first = method.counts_from_one;
    let split = split_place(last + first, fractions[fraction]);
    let floor = split.floor;
    let is_between = !wide::is_zero(split.rest);
    let is_even_tie = all(split.rest == ONE_HALF) & (floor % 2u == 0u);
    let rounds_up = ((method.rule == UP) & is_between)
        | ((method.rule == NEAREST) & !wide::is_less(split.rest, ONE_HALF) & !is_even_tie)
        | ((method.rule == AVERAGED) & is_between);
    let chosen = floor + u32(rounds_up & (floor < 0xffffffffu));

    var weight = Wide();
    if method.rule == LINEAR {
        weight = split.rest;
    } else if ((method.rule == MIDPOINT) & is_between) | ((method.rule == AVERAGED) & !is_between) {
        weight = ONE_HALF;
    }
    // Before the first element and after the last, both ranks are that element's.
    let low = min(max(chosen, first) - first, last);
    return Ranks(low, select(low + 1u, low, (chosen < first) | (low == last)), weight);
}
