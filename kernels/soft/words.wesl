// The operations on 64-bit integers that soft numbers are made of.

import gpureduce::wide::Wide;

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

// To within float32's rounding.
fn roughly(a: Wide) -> f32 {
    return f32(a.y) * 0x1p32f + f32(a.x);
}
