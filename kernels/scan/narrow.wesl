// Rounds float32 to the 16-bit floats: to the nearest, ties to even. `pack2x16float` would leave
// both the rounding and overflow to the driver.

fn shift_rounding(bits: u32, shift: u32) -> u32 {
    return (bits + (1u << (shift - 1u)) - 1u + ((bits >> shift) & 1u)) >> shift;
}

fn to_bfloat16(bits: u32) -> u32 {
    return select(shift_rounding(bits, 16u), 0x7fc0u, (bits & 0x7fffffffu) > 0x7f800000u);
}

fn to_float16(bits: u32) -> u32 {
    let sign = (bits >> 16u) & 0x8000u;
    let magnitude = bits & 0x7fffffffu;
    let exponent = magnitude >> 23u;
    if magnitude > 0x7f800000u {
        return 0x7e00u;
    }
    // The exponents' biases differ by 112.
    if exponent > 112u {
        return sign | min(shift_rounding(magnitude - (112u << 23u), 13u), 0x7c00u);
    }
    return sign | shift_rounding((magnitude & 0x7fffffu) | 0x800000u, min(126u - exponent, 31u));
}
