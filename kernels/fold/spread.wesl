// Folds a batch of float32 for `var`, `std` or, with WHOLE_STATS, `stats`. It goes over the batch twice: for
// the sum and the extremes, and then for the deviations from the mean. That is less work than a `combine` for
// each quad, and less to compile.

import gpureduce::element::is_finite;
import gpureduce::fold::lift::{ChosenFour, chosen_four};
import gpureduce::ops::{minmax, squares, variance};
import gpureduce::order::{first_key, from_key, last_key, to_key};
import gpureduce::walks::batch::Batch;
import gpureduce::wide;

// Counts, sums and extreme keys, kept apart for each of a quad's four elements.
struct Survey { counts: vec4u, totals: vec4f, lows: vec4i, highs: vec4i }

fn survey_of(four: ChosenFour) -> Survey {
    // As `to_key` of order.wesl, in four lanes.
    let bits = bitcast<vec4i>(four.values);
    let keys = bits ^ ((bits >> vec4(31u)) & vec4(last_key()));
    return Survey(
        vec4u(four.chosen),
        four.values,
        select(vec4(last_key()), keys, four.chosen),
        select(vec4(first_key()), keys, four.chosen),
    );
}

fn joined(a: Survey, b: Survey) -> Survey {
    return Survey(a.counts + b.counts, a.totals + b.totals, min(a.lows, b.lows), max(a.highs, b.highs));
}

// Copying the signs changes nothing, but keeps a compiler from adding first and scaling afterwards.
fn scaled(x: vec4f, scale: f32) -> vec4f {
    @if(BOUNDED) return x;
    @else return bitcast<vec4f>(bitcast<vec4u>(x * scale) | (bitcast<vec4u>(x) & vec4(0x80000000u)));
}

// The sum of the scaled gaps from the pivot, and the sum of their squares.
fn gap_sums(four: ChosenFour, pivot: vec4f, scale: f32) -> vec2f {
    let gaps = select(vec4f(), scaled(four.values, scale) - pivot, four.chosen);
    return vec2(dot(gaps, vec4(1.0)), dot(gaps, gaps));
}

fn fold_channel(batch: Batch, channel: u32) -> op::Acc {
    let a = chosen_four(batch[0], channel);
    @if(BATCH_2) let b = chosen_four(batch[1], channel);
    @if(BATCH_4) let c = chosen_four(batch[2], channel);
    @if(BATCH_4) let d = chosen_four(batch[3], channel);
    @if(BATCH_8) let e = chosen_four(batch[4], channel);
    @if(BATCH_8) let f = chosen_four(batch[5], channel);
    @if(BATCH_8) let g = chosen_four(batch[6], channel);
    @if(BATCH_8) let h = chosen_four(batch[7], channel);

    var lanes = survey_of(a);
    @if(BATCH_2) lanes = joined(lanes, survey_of(b));
    @if(BATCH_4) lanes = joined(lanes, joined(survey_of(c), survey_of(d)));
    @if(BATCH_8) lanes = joined(lanes, joined(joined(survey_of(e), survey_of(f)), joined(survey_of(g), survey_of(h))));
    let count = dot(lanes.counts, vec4(1u));
    let total = (lanes.totals.x + lanes.totals.y) + (lanes.totals.z + lanes.totals.w);
    let ends = minmax::Acc(
        min(min(lanes.lows.x, lanes.lows.y), min(lanes.lows.z, lanes.lows.w)),
        max(max(lanes.highs.x, lanes.highs.y), max(lanes.highs.z, lanes.highs.w)),
    );

    // Gaps are measured from the *pivot*: the mean or, if the sum has overflowed, zero clamped to the extremes.
    let share = 1.0 / f32(max(count, 1u));
    let centre = clamp(select(0, to_key(total * share), is_finite(total)), min(ends.low, ends.high), ends.high);
    let unscaled_pivot = select(from_key(centre), 0.0, count == 0u);
    // The gaps are counted in a unit of squares.wesl. It is 2⁻¹² of the largest element, so that no square
    // overflows or vanishes.
    let exponents = bitcast<vec2i>(vec2(from_key(ends.low), from_key(ends.high))) & vec2(0x7f800000);
    @if(BOUNDED) const unit = 0x3f800000i;
    @else let unit = max(select(max(exponents.x, exponents.y), 0, count == 0u) - (12 << 23), 1 << 23);
    let scale = bitcast<f32>(0x7f000000 - unit - (variance::HALVINGS << 23));
    let pivot = scaled(vec4(unscaled_pivot), scale);

    var sums = gap_sums(a, pivot, scale);
    @if(BATCH_2) sums += gap_sums(b, pivot, scale);
    @if(BATCH_4) sums += gap_sums(c, pivot, scale) + gap_sums(d, pivot, scale);
    @if(BATCH_8) sums += gap_sums(e, pivot, scale) + gap_sums(f, pivot, scale) + gap_sums(g, pivot, scale) + gap_sums(h, pivot, scale);
    let mean_gap = sums.x * share;
    var deviations = squares::Squares();
    deviations.total = max(sums.y - mean_gap * sums.x, 0.0);
    @if(!BOUNDED) deviations.unit = unit;
    // This scales through the exponent's bits. A compiler might multiply before it divides, and overflow.
    let offset = select(mean_gap, squares::times_power_of_two(mean_gap, (unit >> 23u) - 127), is_finite(mean_gap));
    let spread = variance::Acc(wide::from_u32(count), variance::halved(unscaled_pivot), offset, deviations);
    @if(WHOLE_STATS) return op::Acc(spread, ends, total);
    @else return spread;
}
