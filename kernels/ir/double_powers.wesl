// Exponentials, logarithms and powers of doubles, which drivers have only for single floats.
// They are named and copied like the functions of arithmetic.wesl.
//
// A power multiplies its logarithm's error by up to 700, so logarithms are kept as a *head* and a
// small *rest*. Heads and the first parts of constants are short, which makes their products exact.

// The leading 23 bits. The mask also keeps a compiler from cancelling the two conversions.
fn head_f64(x: f64) -> f64 {
    return f64(bitcast<f32>(bitcast<u32>(f32(x)) & 0xfffffffeu));
}

// Changes no value that occurs here, but keeps a compiler from regrouping the sums around the call.
fn fenced_f64(x: f64) -> f64 {
    return min(x, 1e300);
}

// x * 2^n for x near 1. `ldexp` is undefined past the range of normal numbers; products are not.
fn scaled_f64(x: f64, n: i32) -> f64 {
    let first = clamp(n, -1000i, 1000i);
    return ldexp(x, first) * ldexp(1.0lf, clamp(n - first, -1000i, 1000i));
}

// exp(x) - 1 for |x| up to 0.35, by its Taylor series.
fn expm1_series_f64(x: f64) -> f64 {
    var sum = 1.0 / 479001600.0 + x * (1.0 / 6227020800.0 + x * (1.0 / 87178291200.0));
    sum = 1.0 / 362880.0 + x * (1.0 / 3628800.0 + x * (1.0 / 39916800.0 + x * sum));
    sum = 1.0 / 720.0 + x * (1.0 / 5040.0 + x * (1.0 / 40320.0 + x * sum));
    sum = 1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * sum));
    return x + x * x * (0.5 + x * sum);
}

// exp(head + rest) = 2^n exp(r), where r is what is left after n times log(2), in two parts.
fn exp_of_parts_f64(head: f64, rest: f64) -> f64 {
    if head > 750.0 { return infinity_f64(); }
    if head < -750.0 { return 0.0; }
    let n = floor(head * 1.4426950408889634 + 0.5);
    let r = fenced_f64(head - n * 0.6931471803691238) + (rest - n * 1.9082149292705877e-10);
    return scaled_f64(1.0 + expm1_series_f64(r), i32(n));
}

fn exp_f64(x: f64) -> f64 {
    if isnan_f64(x) { return x; }
    return exp_of_parts_f64(x, 0.0);
}

fn exp2_f64(x: f64) -> f64 {
    if isnan_f64(x) { return x; }
    let bounded = clamp(x, -1100.0, 1100.0);
    let n = floor(bounded + 0.5);
    return scaled_f64(1.0 + expm1_series_f64((bounded - n) * 0.6931471805599453), i32(n));
}

fn expm1_f64(x: f64) -> f64 {
    if isnan_f64(x) | (abs(x) > 0.35) { return exp_f64(x) - 1.0; }
    return expm1_series_f64(x);
}

// 2 atanh(s) - 2 s for |s| up to 0.18, by its Taylor series.
fn atanh_tail_f64(s: f64) -> f64 {
    let t = s * s;
    var sum = 2.0 / 19.0 + t * (2.0 / 21.0 + t * (2.0 / 23.0 + t * (2.0 / 25.0)));
    sum = 2.0 / 11.0 + t * (2.0 / 13.0 + t * (2.0 / 15.0 + t * (2.0 / 17.0 + t * sum)));
    return s * t * (2.0 / 3.0 + t * (2.0 / 5.0 + t * (2.0 / 7.0 + t * (2.0 / 9.0 + t * sum))));
}

// Moves a factor of 2^bits, which is `power`, between the m and the n of m 2^n, if m gets nearer 1.
fn towards_one_f64(split: vec2<f64>, power: f64, bits: f64) -> vec2<f64> {
    if split.x >= power { return vec2(split.x * (1.0 / power), split.y + bits); }
    if split.x < 1.0 / power { return vec2(split.x * power, split.y - bits); }
    return split;
}

// The m and the n of x = m 2^n, with m from √½ to √2, for finite x > 0. naga mistypes `frexp` of a
// double, so x is brought into the range of an f32, whose exponent can be read.
fn split_f64(x: f64) -> vec2<f64> {
    var split = towards_one_f64(vec2(x, 0.0), 0x1p512, 512.0);
    split = towards_one_f64(split, 0x1p256, 256.0);
    split = towards_one_f64(split, 0x1p128, 128.0);
    split = towards_one_f64(split, 0x1p64, 64.0);
    let n = (bitcast<i32>(f32(split.x)) - bitcast<i32>(0.70710678f)) >> 23u;
    return vec2(split.x * f64(bitcast<f32>((127i - n) << 23u)), split.y + f64(n));
}

// The head and the rest of log(x), for finite x > 0. With x = 2^n m and m near 1, that is
// n log(2) + 2 atanh(s), where s = (m - 1) / (m + 1).
fn log_parts_f64(x: f64) -> vec2<f64> {
    let split = split_f64(x);
    let m = split.x;
    let n = split.y;
    let s = (m - 1.0) / (m + 1.0);
    let s_head = head_f64(s);
    let m_head = head_f64(m);
    let left = fenced_f64(fenced_f64(m - 1.0) - s_head * fenced_f64(m_head + 1.0));
    let s_rest = (left - s_head * fenced_f64(m - m_head)) / (m + 1.0);
    let whole = n * 0.6931471803691238;
    let small = n * 1.9082149292705877e-10 + 2.0 * s_rest + atanh_tail_f64(s);
    let head = head_f64(whole + 2.0 * s_head + small);
    return vec2(head, fenced_f64(fenced_f64(whole - head) + 2.0 * s_head) + fenced_f64(small));
}

// log(x) times a constant that is given in two parts.
fn scaled_log_f64(x: f64, factor_head: f64, factor_rest: f64) -> f64 {
    if isnan_f64(x) | (x < 0.0) { return nan_f64(); }
    if x == 0.0 { return -infinity_f64(); }
    if isinf_f64(x) { return x; }
    let parts = log_parts_f64(x);
    return parts.x * factor_head + (parts.x * factor_rest + parts.y * (factor_head + factor_rest));
}

fn log_f64(x: f64) -> f64 {
    return scaled_log_f64(x, 1.0, 0.0);
}

fn log2_f64(x: f64) -> f64 {
    return scaled_log_f64(x, 1.4426950216293335, 1.9259629911266175e-08);
}

fn log10_f64(x: f64) -> f64 {
    return scaled_log_f64(x, 0.4342944920063019, -1.0103050052231683e-08);
}

// Near zero, log(1 + x) = 2 atanh(x / (2 + x)).
fn log1p_f64(x: f64) -> f64 {
    if isnan_f64(x) | (abs(x) > 0.25) { return log_f64(1.0 + x); }
    let s = x / (2.0 + x);
    return 2.0 * s + atanh_tail_f64(s);
}

// For a size that is not negative, and an exponent that is not zero.
fn power_of_size_f64(size: f64, exponent: f64) -> f64 {
    // Such an exponent takes even the neighbours of 1 out of range.
    if (size == 0.0) | isinf_f64(size) | (abs(exponent) > 1e30) {
        return select(0.0lf, infinity_f64(), (size > 1.0) == (exponent > 0.0));
    }
    let parts = log_parts_f64(size);
    let head = head_f64(exponent);
    return exp_of_parts_f64(head * parts.x, fenced_f64(exponent - head) * parts.x + exponent * parts.y);
}
