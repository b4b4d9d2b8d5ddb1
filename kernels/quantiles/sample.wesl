// Finds the ends of the brackets in the sample of gather.wesl. Each workgroup has one end. See brackets.wesl.

import gpureduce::quantiles::brackets::{Codes, bracket_counts, bracket_job};
import gpureduce::quantiles::narrow::{Range, clear_bins, count_codes, narrow, scan_bins};
import gpureduce::scan::workgroup::THREADS;

var<storage, read_write> bracket_ends: array<u32, 4>;
var<storage, read> sampled_codes: array<vec4u>;

fn sampled(nth: u32, flips: u32) -> Codes {
    return Codes(sampled_codes[2u * nth] ^ vec4(flips), sampled_codes[2u * nth + 1u] != vec4u());
}

// The rank of an end in a sample of this size. It is negative if the sample reaches too little far down.
fn rank_of_end(end: u32, size: u32) -> f32 {
    let expected = bracket_job.shares[end / 2u] * f32(size);
    let margin = bracket_job.reach * (sqrt(expected) + 1.5);
    return select(expected - margin, expected + margin, end % 2u == 1u);
}

fn clear_counts(bracket: u32) {
    atomicStore(&bracket_counts.brackets[bracket].below, 0u);
    atomicStore(&bracket_counts.brackets[bracket].up_to_low, 0u);
    atomicStore(&bracket_counts.brackets[bracket].up_to_high, 0u);
    atomicStore(&bracket_counts.brackets[bracket].candidates, 0u);
    atomicStore(&bracket_counts.left_out, 0u);
    atomicStore(&bracket_counts.nans, 0u);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let end = workgroup.x;
    let first = sampled(thread_index, bracket_job.flips[end / 2u]);
    let second = sampled(thread_index + THREADS, bracket_job.flips[end / 2u]);
    var range = Range(0u, 0xffffffffu, 0u);
    var rank = 0.0;
    while range.span != 0u {
        clear_bins(thread_index);
        count_codes(range, first);
        count_codes(range, second);
        let scanned = scan_bins(thread_index);
        var wanted = range;
        if range.span == 0xffffffffu {
            rank = rank_of_end(end, scanned.total[0]);
            wanted.rank = u32(max(rank, 0.0));
        }
        range = narrow(wanted, scanned, thread_index);
    }
    if thread_index == 0u {
        bracket_ends[end] = select(range.low, 0u, rank < 0.0);
        clear_counts(end / 2u);
    }
}
