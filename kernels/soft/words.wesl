// The operations on 64-bit integers that `soft::number` is made of.

import gpureduce::wide::{Wide, add, from_u32};

fn negated(a: Wide) -> Wide {
    return add(~a, from_u32(1u));
}

// By less than 64.
fn shift_left(a: Wide, by: u32) -> Wide {
    if by >= 32u {
        return Wide(0u, a.x << (by - 32u));
    }
    return Wide(a.x << by, (a.y << by) | ((a.x >> 1u) >> (31u - by)));
}

// By any amount.
fn shift_right(a: Wide, by: u32) -> Wide {
    if by >= 32u {
        return Wide(select(a.y >> (by % 32u), 0u, by >= 64u), 0u);
    }
    return Wide((a.x >> by) | ((a.y << 1u) << (31u - by)), a.y >> by);
}

// Whether `shift_right` would lose a bit that is set.
fn loses_bits(a: Wide, by: u32) -> bool {
    return any(shift_left(shift_right(a, by), by % 64u) != a);
}

fn leading_zeros(a: Wide) -> u32 {
    return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u);
}

fn product(a: u32, b: u32) -> Wide {
    let x = vec2(a & 0xffffu, a >> 16u);
    let y = vec2(b & 0xffffu, b >> 16u);
    return add(x * y, shift_left(add(from_u32(x.x * y.y), from_u32(x.y * y.x)), 16u));
}
