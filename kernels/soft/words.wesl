// The operations on 64-bit integers that `soft::number` and `soft::double` are made of.

import gpureduce::wide::{Wide, add, from_u32};

fn negated(a: Wide) -> Wide {
    return Wide(0u - a.x, 0u - a.y - u32(a.x != 0u));
}

// By less than 64.
fn shift_left(a: Wide, by: u32) -> Wide {
    let near = select(a, Wide(0u, a.x), by >= 32u);
    return (near << vec2(by % 32u)) | Wide(0u, (near.x >> 1u) >> (~by % 32u));
}

// By any amount.
fn shift_right(a: Wide, by: u32) -> Wide {
    let near = select(a, Wide(select(a.y, 0u, by >= 64u), 0u), by >= 32u);
    return (near >> vec2(by % 32u)) | Wide((near.y << 1u) << (~by % 32u), 0u);
}

// Whether `shift_right` would lose a bit that is set.
fn loses_bits(a: Wide, by: u32) -> bool {
    return any(shift_left(shift_right(a, by), by % 64u) != a);
}

fn leading_zeros(a: Wide) -> u32 {
    return countLeadingZeros(select(a.y, a.x, a.y == 0u)) + select(0u, 32u, a.y == 0u);
}

fn product(a: u32, b: u32) -> Wide {
    let x = vec2(a & 0xffffu, a >> 16u);
    let y = vec2(b & 0xffffu, b >> 16u);
    return add(x * y, shift_left(add(from_u32(x.x * y.y), from_u32(x.y * y.x)), 16u));
}
