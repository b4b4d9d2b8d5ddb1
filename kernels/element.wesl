// The type of the elements that an operator receives. With no condition set it is f32.
//
// A *soft* number is one of 64 bits on a device that lacks its type: a struct of two words. WGSL's
// operators do not apply to it, so the built-in operators use the functions of this module, of
// `real` and of `order`.

import gpureduce::soft::double;
import gpureduce::wide;

@if(VALUE_SOFT && !VALUE_INTEGER) alias Value = double::F64;
@elif(VALUE_SOFT && VALUE_UNSIGNED) alias Value = wide::U64;
@elif(VALUE_SOFT) alias Value = wide::I64;
@elif(!VALUE_INTEGER && !VALUE_64) alias Value = f32;
@elif(!VALUE_INTEGER) alias Value = f64;
@elif(VALUE_UNSIGNED && VALUE_64) alias Value = u64;
@elif(VALUE_UNSIGNED) alias Value = u32;
@elif(VALUE_64) alias Value = i64;
@else alias Value = i32;

// The floating-point type for means and variances of `Value`.
@if(REAL_SOFT) alias Real = double::F64;
@elif(REAL_64) alias Real = f64;
@else alias Real = f32;

// WGSL allows no infinity in a constant expression. A call of this function is not a constant expression.
fn f32_of_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

// The identity of `max`: −∞, or the least integer.
fn lowest() -> Value {
    @if(VALUE_SOFT && VALUE_INTEGER) return Value(~highest().words);
    @elif(VALUE_SOFT) return double::opposite(highest());
    @elif(!VALUE_INTEGER && !VALUE_64) return f32_of_bits(0xff800000u);
    @elif(!VALUE_INTEGER) return bitcast<f64>(0xfff0000000000000lu);
    @elif(VALUE_UNSIGNED) return Value(0);
    @else return ~highest();
}

// The identity of `min`: +∞, or the greatest integer.
fn highest() -> Value {
    @if(VALUE_SOFT && !VALUE_INTEGER) return Value(double::INFINITY);
    @elif(VALUE_SOFT && VALUE_UNSIGNED) return Value(vec2(0xffffffffu));
    @elif(VALUE_SOFT) return Value(vec2(0xffffffffu, 0x7fffffffu));
    @elif(!VALUE_INTEGER && !VALUE_64) return f32_of_bits(0x7f800000u);
    @elif(!VALUE_INTEGER) return bitcast<f64>(0x7ff0000000000000lu);
    @elif(VALUE_UNSIGNED) return ~Value(0);
    @elif(VALUE_64) return 0x7fffffffffffffffli;
    @else return 0x7fffffffi;
}

fn is_nan(x: Value) -> bool {
    @if(VALUE_INTEGER) return false;
    @elif(VALUE_SOFT) return gpureduce::float::is_nan_words(x.words);
    @elif(VALUE_64) return gpureduce::float::is_nan_f64(x);
    @else return gpureduce::float::is_nan_f32(x);
}

fn is_finite(x: Value) -> bool {
    @if(VALUE_INTEGER) return true;
    @elif(VALUE_SOFT) return gpureduce::float::is_finite_words(x.words);
    @elif(VALUE_64) return gpureduce::float::is_finite_f64(x);
    @else return gpureduce::float::is_finite_f32(x);
}

// Integers wrap.
fn add(a: Value, b: Value) -> Value {
    @if(VALUE_SOFT && VALUE_INTEGER) return Value(wide::add(a.words, b.words));
    @elif(VALUE_SOFT) return double::add(a, b);
    @else return a + b;
}

// Like `select`.
fn choose(if_false: Value, if_true: Value, condition: bool) -> Value {
    @if(VALUE_SOFT) return Value(select(if_false.words, if_true.words, condition));
    @else return select(if_false, if_true, condition);
}

fn to_real(x: Value) -> Real {
    @if(!VALUE_INTEGER) return x;
    @elif(REAL_SOFT) return double::nearest(gpureduce::soft::value::exactly(x));
    @else return Real(x);
}

fn real_is_finite(x: Real) -> bool {
    @if(REAL_SOFT) return gpureduce::float::is_finite_words(x.words);
    @elif(REAL_64) return gpureduce::float::is_finite_f64(x);
    @else return gpureduce::float::is_finite_f32(x);
}

// `x` if `valid`, else NaN. It chooses between bits, since compilers may assume NaN away.
fn real_or_nan(x: Real, valid: bool) -> Real {
    @if(REAL_SOFT) return Real(select(double::NAN, x.words, valid));
    @elif(REAL_64) return bitcast<f64>(select(0x7ff8000000000000lu, bitcast<u64>(x), valid));
    @else return bitcast<f32>(select(0x7fc00000u, bitcast<u32>(x), valid));
}
