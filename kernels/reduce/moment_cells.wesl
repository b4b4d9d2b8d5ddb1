// Keeps the accumulator of ops/moments.wesl in a cell of a privatised table, and makes the accumulator of a
// variance from the cell. With WHOLE_STATS it makes that of `stats`.

import gpureduce::element::Value;
import gpureduce::ops::{minmax, moments, squares, variance};
import gpureduce::order::Key;
import gpureduce::privatised::drain::take;
import gpureduce::privatised::sums::{add_wide, take_wide};
import gpureduce::privatised::table;
import gpureduce::soft::words::negated;
import gpureduce::wide;

// The words of a cell after its count. The sum of the squares is last, since it may carry out of its words.
const LOW = 1u;
const HIGH = 2u;
const TOTAL = 3u;
const SQUARES = 5u;

// XOR with the identity turns either extreme into a greatest unsigned number, and back.
fn flipped(ends: vec2u) -> vec2u {
    return ends ^ bitcast<vec2u>(vec2(minmax::identity().low, minmax::identity().high));
}

fn add_moments(place: table::Place, a: moments::Acc) {
    let ends = flipped(bitcast<vec2u>(vec2(a.ends.low, a.ends.high)));
    _ = table::add(place, 0u, a.count);
    table::raise(place, LOW, ends.x);
    table::raise(place, HIGH, ends.y);
    add_wide(place, TOTAL, wide::from_i32(a.total));
    add_wide(place, SQUARES, a.squares);
}

fn take_moments(channel: u32) -> op::Acc {
    let count = wide::from_u32(take(channel, 0u, 0u));
    let ends = bitcast<vec2<Key>>(flipped(vec2(take(channel, 0u, LOW), take(channel, 0u, HIGH))));
    let total = take_wide(channel, 0u, TOTAL);
    let divisor = f32(max(count.x, 1u));
    // The rounded mean p is subtracted in integers, so that floats cancel little: Σ(x−p)² = Σx² − p(Σx + Σ(x−p)).
    let pivot = i32(round(wide::signed_to_real(total) / divisor));
    let gaps = wide::add(total, negated(wide::multiply(count, wide::from_i32(pivot))));
    let moved = wide::multiply(wide::from_i32(pivot), wide::add(total, gaps));
    let squared_gaps = wide::unsigned_to_real(wide::add(take_wide(channel, 0u, SQUARES), negated(moved)));
    let offset = wide::signed_to_real(gaps) / divisor;
    let deviations = squares::Squares(squared_gaps - offset * wide::signed_to_real(gaps));
    let spread = variance::Acc(count, Value(pivot), offset, deviations);
    @if(WHOLE_STATS) return op::Acc(spread, minmax::Acc(ends.x, ends.y), total);
    @else return spread;
}
