// The arithmetic of the kernel IR, where WGSL's own differs from NumPy's or is left to the driver.
//
// `OPERATION_TYPE` implements one operation for one type. The back end copies the functions that
// a kernel reaches, and derives a missing `_f64` function from the `_f32` one by changing that
// suffix and the type's name throughout. Functions for 64-bit integers are derived likewise. NaN
// is always found through bits, since drivers assume that floats are ordered and drop other tests.

// ---- Special values

fn from_bits_f32(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

fn infinity_f32() -> f32 {
    return from_bits_f32(0x7f800000u);
}

fn infinity_f64() -> f64 {
    return f64(infinity_f32());
}

fn nan_f32() -> f32 {
    return from_bits_f32(0x7fc00000u);
}

fn nan_f64() -> f64 {
    return f64(nan_f32());
}

fn isnan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

// A double's bits are out of reach without 64-bit integers, but narrowing keeps NaN and the sign.
fn isnan_f64(x: f64) -> bool {
    return isnan_f32(f32(x));
}

fn isinf_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) == 0x7f800000u;
}

fn isinf_f64(x: f64) -> bool {
    return !isnan_f64(x) & (abs(x) > 1.7976931348623157e308lf);
}

fn isfinite_f32(x: f32) -> bool {
    return !(isnan_f32(x) | isinf_f32(x));
}

fn signbit_f32(x: f32) -> bool {
    return bitcast<i32>(x) < 0i;
}

fn signbit_f64(x: f64) -> bool {
    return signbit_f32(f32(x));
}

fn copysign_f32(x: f32, donor: f32) -> f32 {
    return bitcast<f32>((bitcast<u32>(x) & 0x7fffffffu) | (bitcast<u32>(donor) & 0x80000000u));
}

fn copysign_f64(x: f64, donor: f64) -> f64 {
    return select(abs(x), -abs(x), signbit_f64(donor));
}

// ---- Conversions

fn to_i32_f32(x: f32) -> i32 {
    if isnan_f32(x) { return 0i; }
    if x >= 2147483648.0 { return 2147483647i; }
    return i32(max(x, -2147483648.0));
}

fn to_u32_f32(x: f32) -> u32 {
    if isnan_f32(x) { return 0u; }
    if x >= 4294967296.0 { return 4294967295u; }
    return u32(max(x, 0.0));
}

fn to_i64_f32(x: f32) -> i64 {
    if isnan_f32(x) { return 0li; }
    if x >= 9223372036854775808.0 { return 9223372036854775807li; }
    return i64(max(x, -9223372036854775808.0));
}

fn to_u64_f32(x: f32) -> u64 {
    if isnan_f32(x) { return 0lu; }
    if x >= 18446744073709551616.0 { return 18446744073709551615lu; }
    return u64(max(x, 0.0));
}

// Mesa 22 compares a plain `i64(x)` wrongly with constants.
fn extended_i64(x: i32) -> i64 {
    return i64(u64(bitcast<u32>(x) ^ 0x80000000u)) - 0x80000000li;
}

// A native 64-bit integer as two words, and back, for conversions with a soft float64.
fn words_of_u64(x: u64) -> vec2u {
    return vec2(u32(x & 0xfffffffflu), u32(x >> 32u));
}

fn from_words_u64(words: vec2u) -> u64 {
    return u64(words.x) | (u64(words.y) << 32u);
}

// A half float has 10 bits of fraction, and no exponent below −14. WGSL's own `quantizeToF16` may
// round either way, and flush subnormals.
fn round_to_half_f32(x: f32) -> f32 {
    if isnan_f32(x) { return x; }
    if abs(x) >= 65520.0 { return copysign_f32(infinity_f32(), x); }
    let last_place = max(bitcast<u32>(abs(x)) >> 23u, 127u - 14u) - 10u;
    return round(x * bitcast<f32>((254u - last_place) << 23u)) * bitcast<f32>(last_place << 23u);
}

// A bfloat16 is the high half of an f32. Ties go to even.
fn round_to_bfloat_f32(x: f32) -> f32 {
    if isnan_f32(x) { return x; }
    let bits = bitcast<u32>(x);
    return bitcast<f32>((bits + 0x7fffu + ((bits >> 16u) & 1u)) & 0xffff0000u);
}

// The double with these bits, found without 64-bit integers.
fn from_words_f64(low: u32, high: u32) -> f64 {
    let exponent = (high >> 20u) & 0x7ffu;
    let fraction = f64(high & 0xfffffu) * 0x1p-20 + f64(low) * 0x1p-52;
    var size = scaled_f64(fraction + f64(min(exponent, 1u)), i32(max(exponent, 1u)) - 1023i);
    if exponent == 0x7ffu { size = select(nan_f64(), infinity_f64(), fraction == 0.0); }
    return select(size, -size, high >= 0x80000000u);
}

fn rint_f32(x: f32) -> f32 {
    return round(x);
}

// Mesa's `round` of a double gives 1 for 1.5.
fn rint_f64(x: f64) -> f64 {
    let below = floor(x);
    let odd = floor(below * 0.5) != below * 0.5;
    return select(below, below + 1.0, (x - below > 0.5) | ((x - below == 0.5) & odd));
}

// ---- Integers

fn divide_u32(a: u32, b: u32) -> u32 {
    return select(a / b, 0u, b == 0u);
}

fn divide_i32(a: i32, b: i32) -> i32 {
    let truncated = a / b;
    let rounded_up = (truncated * b != a) & ((a ^ b) < 0i);
    return select(truncated - i32(rounded_up), 0i, b == 0i);
}

// WGSL says that `a % 0` is 0, but on OpenGL it is not.
fn remainder_u32(a: u32, b: u32) -> u32 {
    return select(a % b, 0u, b == 0u);
}

// Vulkan leaves `%` undefined for negative operands.
fn remainder_i32(a: i32, b: i32) -> i32 {
    return select(a - divide_i32(a, b) * b, 0i, b == 0i);
}

fn fmod_u32(a: u32, b: u32) -> u32 {
    return remainder_u32(a, b);
}

fn fmod_i32(a: i32, b: i32) -> i32 {
    return select(a - a / b * b, 0i, b == 0i);
}

fn shift_left_u32(a: u32, count: u32) -> u32 {
    return select(0u, a << (count & 31u), count < 32u);
}

fn shift_left_i32(a: i32, count: u32) -> i32 {
    return i32(shift_left_u32(u32(a), count));
}

fn shift_right_u32(a: u32, count: u32) -> u32 {
    return select(0u, a >> (count & 31u), count < 32u);
}

fn shift_right_i32(a: i32, count: u32) -> i32 {
    return a >> min(count, 31u);
}

fn shift_left_u64(a: u64, count: u32) -> u64 {
    return select(0lu, a << (count & 63u), count < 64u);
}

fn shift_left_i64(a: i64, count: u32) -> i64 {
    return i64(shift_left_u64(u64(a), count));
}

fn shift_right_u64(a: u64, count: u32) -> u64 {
    return select(0lu, a >> (count & 63u), count < 64u);
}

fn shift_right_i64(a: i64, count: u32) -> i64 {
    return a >> min(count, 63u);
}

fn power_u32(base: u32, exponent: u32) -> u32 {
    var product = 1u;
    var square = base;
    for (var rest = exponent; rest != 0u; rest /= 2u) {
        product *= select(1u, square, (rest & 1u) == 1u);
        square *= square;
    }
    return product;
}

fn power_i32(base: i32, exponent: i32) -> i32 {
    if (exponent < 0i) & (base != 1i) & (base != -1i) { return 0i; }
    return i32(power_u32(u32(base), u32(exponent)));
}

// ---- Order

fn minimum_f32(a: f32, b: f32) -> f32 {
    return select(b, a, isnan_f32(a) | (!isnan_f32(b) & (a <= b)));
}

fn maximum_f32(a: f32, b: f32) -> f32 {
    return select(b, a, isnan_f32(a) | (!isnan_f32(b) & (a >= b)));
}

fn fmin_f32(a: f32, b: f32) -> f32 {
    return select(b, a, isnan_f32(b) | (!isnan_f32(a) & (a <= b)));
}

fn fmax_f32(a: f32, b: f32) -> f32 {
    return select(b, a, isnan_f32(b) | (!isnan_f32(a) & (a >= b)));
}

// ---- Float division. `a - b * trunc(a / b)` is wrong wherever the quotient rounds.

// The exact remainder of finite a >= b > 0: long division of the significands, 8 bits a step.
fn reduce_f32(a: f32, b: f32) -> f32 {
    let a_exponent = max(bitcast<u32>(a) >> 23u, 1u);
    let b_exponent = max(bitcast<u32>(b) >> 23u, 1u);
    let divisor = bitcast<u32>(b) - ((b_exponent - 1u) << 23u);
    var rest = bitcast<u32>(a) - ((a_exponent - 1u) << 23u);
    var gap = a_exponent - b_exponent;
    for (; gap > 8u; gap -= 8u) {
        rest = (rest << 8u) % divisor;
    }
    rest = (rest << gap) % divisor;
    if rest == 0u { return 0.0; }
    let shift = min(countLeadingZeros(rest) - 8u, b_exponent - 1u);
    return bitcast<f32>((rest << shift) + ((b_exponent - 1u - shift) << 23u));
}

// One bit a step. Each subtraction is exact, since its operands are within a factor of two.
fn reduce_f64(a: f64, b: f64) -> f64 {
    var multiple = b;
    while multiple <= a * 0.5 {
        multiple *= 2.0;
    }
    var rest = a;
    for (; multiple >= b; multiple *= 0.5) {
        rest = select(rest, rest - multiple, rest >= multiple);
    }
    return rest;
}

fn fmod_f32(a: f32, b: f32) -> f32 {
    if !isfinite_f32(a) | isnan_f32(b) | (b == 0.0) { return nan_f32(); }
    if abs(a) < abs(b) { return a; }
    return copysign_f32(reduce_f32(abs(a), abs(b)), a);
}

fn remainder_f32(a: f32, b: f32) -> f32 {
    let rest = fmod_f32(a, b);
    if isnan_f32(rest) { return rest; }
    if rest == 0.0 { return copysign_f32(rest, b); }
    return select(rest, rest + b, (rest < 0.0) != (b < 0.0));
}

fn floor_divide_f32(a: f32, b: f32) -> f32 {
    let rest = fmod_f32(a, b);
    if isnan_f32(rest) { return select(rest, a / b, !isnan_f32(b) & (b == 0.0)); }
    let rounded_up = (rest != 0.0) & ((rest < 0.0) != (b < 0.0));
    return rint_f32((a - rest) / b) - f32(rounded_up);
}

// ---- Roots, powers and logarithms

fn sqrt_f32(x: f32) -> f32 {
    return select(sqrt(x), nan_f32(), x < 0.0);
}

fn cbrt_f32(x: f32) -> f32 {
    if !isfinite_f32(x) | (x == 0.0) { return x; }
    let guess = exp2_f32(log2_f32(abs(x)) / 3.0);
    return copysign_f32((2.0 * guess + abs(x) / guess / guess) / 3.0, x);
}

fn hypot_f32(a: f32, b: f32) -> f32 {
    if isinf_f32(a) | isinf_f32(b) { return infinity_f32(); }
    if isnan_f32(a) | isnan_f32(b) { return nan_f32(); }
    let large = max(abs(a), abs(b));
    let ratio = min(abs(a), abs(b)) / large;
    return select(large * sqrt(1.0 + ratio * ratio), 0.0, large == 0.0);
}

fn exp_f32(x: f32) -> f32 {
    return select(exp(x), x, isnan_f32(x));
}

fn exp2_f32(x: f32) -> f32 {
    return select(exp2(x), x, isnan_f32(x));
}

// Near zero, the series avoids the cancellation in exp(x) - 1.
fn expm1_f32(x: f32) -> f32 {
    if isnan_f32(x) | (abs(x) > 0.25) { return exp_f32(x) - 1.0; }
    let tail = 1.0 + x / 5.0 * (1.0 + x / 6.0 * (1.0 + x / 7.0));
    return x * (1.0 + x / 2.0 * (1.0 + x / 3.0 * (1.0 + x / 4.0 * tail)));
}

fn log2_f32(x: f32) -> f32 {
    if isnan_f32(x) | (x < 0.0) { return nan_f32(); }
    if x == 0.0 { return -infinity_f32(); }
    return select(log2(x), x, isinf_f32(x));
}

fn log_f32(x: f32) -> f32 {
    return log2_f32(x) * 0.6931471805599453;
}

fn log10_f32(x: f32) -> f32 {
    return log2_f32(x) * 0.3010299956639812;
}

// Near zero, log(1 + x) = 2 atanh(x / (2 + x)), as a series.
fn log1p_f32(x: f32) -> f32 {
    if isnan_f32(x) | (abs(x) > 0.25) { return log_f32(1.0 + x); }
    let s = x / (2.0 + x);
    let t = s * s;
    return 2.0 * s * (1.0 + t * (1.0 / 3.0 + t * (1.0 / 5.0 + t / 7.0)));
}

fn logaddexp_f32(a: f32, b: f32) -> f32 {
    let large = maximum_f32(a, b);
    return select(large, large + log1p_f32(exp_f32(-abs(a - b))), isfinite_f32(large));
}

fn power_of_size_f32(size: f32, exponent: f32) -> f32 {
    return exp2(exponent * log2_f32(size));
}

fn power_f32(base: f32, exponent: f32) -> f32 {
    if (!isnan_f32(exponent) & (exponent == 0.0)) | (!isnan_f32(base) & (base == 1.0)) { return 1.0; }
    if isnan_f32(base) | isnan_f32(exponent) { return nan_f32(); }
    let whole = floor(exponent) == exponent;
    if (base < 0.0) & !whole & isfinite_f32(base) { return nan_f32(); }
    let odd = whole & (floor(exponent * 0.5) != exponent * 0.5);
    let size = select(power_of_size_f32(abs(base), exponent), 1.0, base == -1.0);
    // Choosing between `size` and its signed copy gives wrong bits under Wine on some processors.
    return copysign_f32(size, select(1.0, base, odd));
}

// Abramowitz and Stegun 7.1.26, with the Maclaurin series near zero.
fn erf_f32(x: f32) -> f32 {
    if isnan_f32(x) { return x; }
    let square = x * x;
    if abs(x) < 0.25 {
        return 1.1283791670955126 * x * (1.0 - square * (1.0 / 3.0 - square * (0.1 - square / 42.0)));
    }
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let tail = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
    return copysign_f32(1.0 - t * (0.254829592 + t * (-0.284496736 + t * tail)) * exp(-square), x);
}

// ---- Trigonometry

fn sin_f32(x: f32) -> f32 {
    return select(nan_f32(), sin(x), isfinite_f32(x));
}

fn cos_f32(x: f32) -> f32 {
    return select(nan_f32(), cos(x), isfinite_f32(x));
}

fn tan_f32(x: f32) -> f32 {
    return select(nan_f32(), tan(x), isfinite_f32(x));
}

// From 0 to 1, as a series about 0 or 1. DirectX's own atan is right to four digits only.
fn small_atan_f32(x: f32) -> f32 {
    let is_near_one = x > 0.41421356;
    let s = select(x, (x - 1.0) / (x + 1.0), is_near_one);
    let t = s * s;
    let tail = 1.0 / 9.0 - t * (1.0 / 11.0 - t * (1.0 / 13.0 - t / 15.0));
    let series = s * (1.0 - t * (1.0 / 3.0 - t * (1.0 / 5.0 - t * (1.0 / 7.0 - t * tail))));
    return series + select(0.0, 0.7853981633974483, is_near_one);
}

fn atan_f32(x: f32) -> f32 {
    return atan2_f32(x, 1.0);
}

fn atan2_f32(y: f32, x: f32) -> f32 {
    if isnan_f32(x) | isnan_f32(y) { return nan_f32(); }
    let ratio = min(abs(x), abs(y)) / max(abs(x), abs(y));
    let diagonal = select(0.7853981633974483, 0.0, y == 0.0);
    var angle = select(small_atan_f32(ratio), diagonal, abs(x) == abs(y));
    angle = select(angle, 1.5707963267948966 - angle, abs(y) > abs(x));
    return copysign_f32(select(angle, 3.141592653589793 - angle, signbit_f32(x)), y);
}

// Some drivers' own asin and acos are right to three digits only.
fn asin_f32(x: f32) -> f32 {
    return atan2_f32(x, sqrt_f32((1.0 - x) * (1.0 + x)));
}

fn acos_f32(x: f32) -> f32 {
    return atan2_f32(sqrt_f32((1.0 - x) * (1.0 + x)), x);
}

fn sinh_f32(x: f32) -> f32 {
    if isnan_f32(x) | (abs(x) > 16.0) { return copysign_f32(cosh_f32(x), x); }
    return 0.5 * (expm1_f32(x) - expm1_f32(-x));
}

fn cosh_f32(x: f32) -> f32 {
    return exp_f32(abs(x) - 0.6931471805599453) + 0.5 * exp(-abs(x));
}

fn tanh_f32(x: f32) -> f32 {
    let less_one = expm1_f32(-2.0 * abs(x));
    return copysign_f32(less_one / (less_one + 2.0), x);
}

fn asinh_f32(x: f32) -> f32 {
    let size = abs(x);
    if isnan_f32(x) | (size > 4096.0) { return copysign_f32(log_f32(size) + 0.6931471805599453, x); }
    return copysign_f32(log1p_f32(size + x * x / (1.0 + sqrt(1.0 + x * x))), x);
}

fn acosh_f32(x: f32) -> f32 {
    if isnan_f32(x) | (x < 1.0) { return nan_f32(); }
    if x > 4096.0 { return log_f32(x) + 0.6931471805599453; }
    return log1p_f32(x - 1.0 + sqrt((x - 1.0) * (x + 1.0)));
}

fn atanh_f32(x: f32) -> f32 {
    return 0.5 * (log1p_f32(x) - log1p_f32(-x));
}
