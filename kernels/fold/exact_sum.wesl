// Folds a batch of float32 for ops/fsum.wesl, with a few instructions for each element.
//
// The elements of a batch mostly have exponents near each other. So a *round* adds up, in two words,
// the elements within a span of exponents below the greatest, and only their total goes into the long
// integer. The other elements wait for a later round.

import gpureduce::ops::fsum;
import gpureduce::walks::batch::{BATCH, Batch};
import gpureduce::walks::quad::Quad;
import gpureduce::wide;
import gpureduce::wide::Wide;

// The span of exponents in a round. The bits that 32 elements lose when shifted down this far must add up
// within a word.
const SPAN = 27u;
const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;

// The bits of the elements that no round has taken yet. An element that has been taken is zero here.
alias Waiting = array<vec4u, BATCH>;

fn bits_of(x: source::Element, channel: u32, inside: bool) -> u32 {
    if inside & selection::is_selected(x) {
        return bitcast<u32>(selection::value(x, channel));
    }
    return 0u;
}

fn quad_bits(quad: Quad, channel: u32) -> vec4u {
    let x = quad.channels[channel % source::CHANNELS];
    return vec4(
        bits_of(x[0], channel, quad.inside[0]), bits_of(x[1], channel, quad.inside[1]),
        bits_of(x[2], channel, quad.inside[2]), bits_of(x[3], channel, quad.inside[3]),
    );
}

// In the next three functions, a short batch repeats its quads.

fn is_any_left(w: Waiting) -> bool {
    let x = w[0] | w[1 % BATCH] | w[2 % BATCH] | w[3 % BATCH] | w[4 % BATCH] | w[5 % BATCH] | w[6 % BATCH] | w[7 % BATCH];
    return ((x.x | x.y | x.z | x.w) & ~SIGN) != 0u;
}

fn greatest_unsigned(w: Waiting) -> u32 {
    let x = max(max(max(w[0], w[1 % BATCH]), max(w[2 % BATCH], w[3 % BATCH])), max(max(w[4 % BATCH], w[5 % BATCH]), max(w[6 % BATCH], w[7 % BATCH])));
    return max(max(x.x, x.y), max(x.z, x.w));
}

fn greatest_signed(w: Waiting) -> i32 {
    let a = max(max(vec4i(w[0]), vec4i(w[1 % BATCH])), max(vec4i(w[2 % BATCH]), vec4i(w[3 % BATCH])));
    let x = max(a, max(max(vec4i(w[4 % BATCH]), vec4i(w[5 % BATCH])), max(vec4i(w[6 % BATCH]), vec4i(w[7 % BATCH]))));
    return max(max(x.x, x.y), max(x.z, x.w));
}

// A round's total, in units of 2^base times the least subnormal. `low` has the total's low word. `high` adds
// up the elements shifted down by SPAN, and so falls short of the total by less than a word.
struct Round { base: u32, low: u32, high: i32 }

// Adds the elements that are large enough, and returns the others.
fn take(bits: vec4u, so_far: ptr<function, Round>) -> vec4u {
    let size = bits & vec4(~SIGN);
    // Subtracting one less than the biased exponent leaves the implicit leading bit in place.
    let scale = max(size >> vec4(23u), vec4(1u)) - 1u;
    let digits = vec4i(size - (scale << vec4(23u))) * ((vec4i(bits) >> vec4(31u)) | vec4(1));
    let is_taken = scale >= vec4((*so_far).base);
    let taken = select(vec4i(), digits, is_taken);
    let by = scale - (*so_far).base;
    let low = vec4u(taken) << (by % 32u);
    let high = taken >> ((SPAN - by) % 32u);
    (*so_far).low += low.x + low.y + low.z + low.w;
    (*so_far).high += high.x + high.y + high.z + high.w;
    return select(bits, vec4u(), is_taken);
}

fn total_of(so_far: Round) -> Wide {
    let most = Wide(u32(so_far.high) << SPAN, u32(so_far.high >> (32u - SPAN)));
    return wide::add(most, wide::from_u32(so_far.low - most.x));
}

fn fold_channel(b: Batch, channel: u32) -> op::Acc {
    var w = Waiting();
    w[0] = quad_bits(b[0], channel);
    @if(BATCH_2) w[1] = quad_bits(b[1], channel);
    @if(BATCH_4) { w[2] = quad_bits(b[2], channel); w[3] = quad_bits(b[3], channel); }
    @if(BATCH_8) {
        w[4] = quad_bits(b[4], channel); w[5] = quad_bits(b[5], channel);
        w[6] = quad_bits(b[6], channel); w[7] = quad_bits(b[7], channel);
    }
    var sum = fsum::identity();
    while is_any_left(w) {
        // The greatest size among the positive elements, and among the negative ones.
        let sizes = vec2(u32(max(greatest_signed(w), 0)), max(greatest_unsigned(w), SIGN) - SIGN);
        let size = max(sizes.x, sizes.y);
        var so_far = Round(max(size >> 23u, SPAN + 1u) - (SPAN + 1u), 0u, 0);
        w[0] = take(w[0], &so_far);
        @if(BATCH_2) w[1] = take(w[1], &so_far);
        @if(BATCH_4) { w[2] = take(w[2], &so_far); w[3] = take(w[3], &so_far); }
        @if(BATCH_8) {
            w[4] = take(w[4], &so_far); w[5] = take(w[5], &so_far);
            w[6] = take(w[6], &so_far); w[7] = take(w[7], &so_far);
        }
        let infinities = select(vec2u(), vec2(fsum::PLUS_INFINITY, fsum::MINUS_INFINITY), (sizes == vec2(INFINITY)) | vec2(size > INFINITY));
        sum = fsum::combine(sum, fsum::shifted(total_of(so_far), so_far.base, infinities.x | infinities.y));
    }
    return sum;
}
