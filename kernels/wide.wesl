// 64-bit integers for devices that have none.

import gpureduce::element::Real;
import gpureduce::real;
import gpureduce::soft::{double, number};

// The low word, then the high word. Signed values are in two's complement.
alias Wide = vec2u;

// In a result, these arrive in Python as uint64 and int64.
struct U64 { words: Wide }
struct I64 { words: Wide }

fn from_u32(x: u32) -> Wide {
    return Wide(x, 0u);
}

fn from_i32(x: i32) -> Wide {
    return Wide(bitcast<u32>(x), bitcast<u32>(x >> 31u));
}

fn from_u64(x: u64) -> Wide {
    return Wide(u32(x & 0xfffffffflu), u32(x >> 32u));
}

fn add(a: Wide, b: Wide) -> Wide {
    let low = a.x + b.x;
    return Wide(low, a.y + b.y + u32(low < a.x));
}

// The low 64 bits of the product. The low words are multiplied in halves, to find their carry.
fn multiply(a: Wide, b: Wide) -> Wide {
    let low = vec2u(a.x, b.x) & vec2u(0xffffu);
    let high = vec2u(a.x, b.x) >> vec2u(16u);
    let middle = high.x * low.y + ((low.x * low.y) >> 16u);
    let carry = (middle >> 16u) + ((low.x * high.y + (middle & 0xffffu)) >> 16u);
    return Wide(a.x * b.x, high.x * high.y + carry + a.x * b.y + a.y * b.x);
}

fn is_zero(a: Wide) -> bool {
    return (a.x | a.y) == 0u;
}

// Compares as unsigned.
fn is_less(a: Wide, b: Wide) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn is_less_signed(a: Wide, b: Wide) -> bool {
    return (bitcast<i32>(a.y) < bitcast<i32>(b.y)) | ((a.y == b.y) & (a.x < b.x));
}

fn unsigned_to_real(a: Wide) -> Real {
    @if(REAL_SOFT) return double::nearest(number::Soft(false, 0, a));
    @else return Real(a.y) * 4294967296.0 + Real(a.x);
}

fn signed_to_real(a: Wide) -> Real {
    if a.y >= 0x80000000u {
        return real::opposite(unsigned_to_real(add(~a, from_u32(1u))));
    }
    return unsigned_to_real(a);
}
