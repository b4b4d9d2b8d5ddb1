// One or two quantiles near the ends of the order, in one read (Floyd and Rivest).
//
// gather.wesl takes a sample, in which sample.wesl finds a *bracket* for each quantile: two codes
// between which the quantile almost surely lies.
// collect.wesl counts the elements up to each end, and keeps the *candidates* between the ends.
// select.wesl finds the quantile among the candidates, or in the source itself if the bracket missed.
//
// The codes of a quantile above one half are flipped, so that each bracket is near the low end.

import gpureduce::element::is_nan;
import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::radix::{value_code, value_of};

struct BracketJob {
    // For each quantile: the share of the elements that come before it, and what flips its codes.
    shares: vec2f,
    flips: vec2u,
    // How many standard deviations a bracket reaches to each side.
    reach: f32,
    // How many candidates of each bracket there is room for.
    room: u32,
    layers: u32,
}

struct BracketCounts { below: atomic<u32>, up_to_low: atomic<u32>, up_to_high: atomic<u32>, candidates: atomic<u32> }
struct Counts { brackets: array<BracketCounts, 2>, left_out: atomic<u32>, nans: atomic<u32> }

var<uniform> bracket_job: BracketJob;
var<storage, read_write> bracket_counts: Counts;
// Each run takes another sample, so that no source misleads it time after time.
var<storage, read_write> sample_seed: u32;

fn element_count() -> u32 {
    return walk::extent().x * walk::extent().y * bracket_job.layers;
}

struct Codes { codes: vec4u, exist: vec4<bool> }

fn are_nan(four: Codes) -> vec4<bool> {
    let codes = four.codes;
    return four.exist & vec4(is_nan(value_of(codes.x)), is_nan(value_of(codes.y)), is_nan(value_of(codes.z)), is_nan(value_of(codes.w)));
}

fn code_if(x: source::Element, is_selected: bool) -> u32 {
    if is_selected {
        return value_code(selection::value(x, 0u));
    }
    return 0u;
}

fn codes_of(x: array<source::Element, 4>, inside: vec4<bool>) -> Codes {
    let exist = inside & vec4(selection::is_selected(x[0]), selection::is_selected(x[1]), selection::is_selected(x[2]), selection::is_selected(x[3]));
    return Codes(vec4(code_if(x[0], exist.x), code_if(x[1], exist.y), code_if(x[2], exist.z), code_if(x[3], exist.w)), exist);
}

// The elements with these flat indices, of which those before `end` exist.
fn codes_at(flat: vec4u, end: u32) -> Codes {
    let size = walk::extent();
    let rows = flat / size.x;
    var at = Coordinates(flat - rows * size.x, rows, vec4u());
    if bracket_job.layers > 1u {
        at = Coordinates(at.x, rows % size.y, rows / size.y);
    }
    return codes_of(source::fetch(at, false)[0], flat < vec4(end));
}
