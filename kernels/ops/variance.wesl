// The population variance, from merged means and squared deviations (Chan, Golub and LeVeque).

import gpureduce::element::{Real, Value, is_finite, real_is_finite, real_or_nan};
import gpureduce::wide;

// The mean is `pivot + offset`, where the pivot is one of the elements. So the differences of
// means stay accurate however far the data lies from zero.
struct Acc { count: wide::Wide, pivot: Value, offset: Real, squared_deviations: Real }

fn identity() -> Acc {
    return Acc();
}

fn lift(x: Value, index: u32) -> Acc {
    return Acc(wide::from_u32(1u), x, 0.0, 0.0);
}

fn difference(x: Value, y: Value) -> Real {
    @if(!VALUE_INTEGER) return x - y;
    @else {
        @if(VALUE_64) let gap = Real(bitcast<u64>(max(x, y)) - bitcast<u64>(min(x, y)));
        @else let gap = Real(bitcast<u32>(max(x, y)) - bitcast<u32>(min(x, y)));
        return select(gap, -gap, x < y);
    }
}

// It has no branches, and within a whole batch the counts are constants, so the weights fold away.
fn combine(a: Acc, b: Acc) -> Acc {
    let a_count = wide::unsigned_to_real(a.count);
    let b_count = wide::unsigned_to_real(b.count);
    let b_share = b_count / max(a_count + b_count, 1.0);
    let a_pivot = select(a.pivot, b.pivot, wide::is_zero(a.count));
    let b_pivot = select(b.pivot, a.pivot, wide::is_zero(b.count));
    let shift = difference(b_pivot, a_pivot) + (b.offset - a.offset);
    return Acc(
        wide::add(a.count, b.count),
        a_pivot,
        a.offset + shift * b_share,
        a.squared_deviations + b.squared_deviations + shift * (a_count * b_share) * shift,
    );
}

fn is_defined(a: Acc) -> bool {
    return !wide::is_zero(a.count) && is_finite(a.pivot) && real_is_finite(a.offset);
}

fn mean_square(a: Acc) -> Real {
    return a.squared_deviations / max(wide::unsigned_to_real(a.count), 1.0);
}

fn finish(a: Acc) -> Real {
    return real_or_nan(mean_square(a), is_defined(a));
}
