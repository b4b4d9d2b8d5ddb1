// The IR's conversions to and from floats, where the device lacks one of the two types.
// Each function takes and gives the bits of a number.

import gpureduce::soft::number::{Format, Soft, decode, encode, from_signed, normalised, top_fraction_bits, top_of, with_top};
import gpureduce::soft::words::{negated, shift_right};
import gpureduce::wide;
import gpureduce::wide::Wide;

fn infinite_top(format: Format) -> u32 {
    return 0x80000000u - (1u << top_fraction_bits(format));
}

fn is_nan(bits: Wide, format: Format) -> bool {
    return wide::is_less(with_top(Wide(0u), infinite_top(format), format), with_top(bits, top_of(bits, format) & 0x7fffffffu, format));
}

fn float_of_integer(bits: Wide, is_signed: bool, format: Format) -> Wide {
    let size = select(bits, from_signed(bits).digits, is_signed);
    return encode(Soft(is_signed & from_signed(bits).negative, 0, size), format);
}

fn float_of_float(bits: Wide, source: Format, format: Format) -> Wide {
    let top = top_of(bits, source);
    let fraction = u32(is_nan(bits, source)) << (top_fraction_bits(format) - 1u);
    let beyond = with_top(Wide(0u), (top & 0x80000000u) | infinite_top(format) | fraction, format);
    return select(encode(decode(bits, source), format), beyond, (top & 0x7fffffffu) >= infinite_top(source));
}

// Truncates, and stops at the ends of the integer's type. NaN gives 0.
fn integer_of_float(bits: Wide, source: Format, least: Wide, greatest: Wide) -> Wide {
    let x = normalised(decode(bits, source));
    let size = shift_right(x.digits, u32(-x.exponent));
    let limit = select(greatest, negated(least), x.negative);
    let bounded = select(size, limit, (x.exponent > 0) | wide::is_less(limit, size));
    return select(select(bounded, negated(bounded), x.negative), Wide(0u), is_nan(bits, source));
}
