// Finds the ends of the brackets in a random sample. Each workgroup has one end. See brackets.wesl.

import gpureduce::quantiles::brackets::{Codes, bracket_counts, bracket_job, codes_at, element_count, sample_seed};
import gpureduce::quantiles::narrow::{Range, clear_bins, count_codes, narrow, scan_bins};
import gpureduce::scan::workgroup::THREADS;

var<storage, read_write> bracket_ends: array<u32, 4>;

fn scrambled(numbers: vec4u) -> vec4u {
    var bits = (numbers ^ (numbers >> vec4(16u))) * 0x85ebca6bu;
    bits = (bits ^ (bits >> vec4(13u))) * 0xc2b2ae35u;
    return bits ^ (bits >> vec4(16u));
}

fn sampled(nth: u32, flips: u32) -> Codes {
    let four = codes_at(scrambled(sample_seed * 8u * THREADS + 4u * nth + vec4(0u, 1u, 2u, 3u)) % max(element_count(), 1u), element_count());
    return Codes(four.codes ^ vec4(flips), four.exist);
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
    walk::enter(vec3u());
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
