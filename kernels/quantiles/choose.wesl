// Ends a pass of a radix selection: chooses each target's next digit from the digit counts of its bucket. A
// workgroup's x is a target and its y a channel. Where several targets share a bucket, the workgroup of the
// first chooses for them all. targets.wesl defines the terms.

import gpureduce::select::candidates::candidates;
import gpureduce::quantiles::keys::top_job;
import gpureduce::quantiles::targets::{
    ElementCounts, RadixKey, DIGITS, Target, NAN_CELL, cell_of, followed_by, is_same, known_target, bucket_of,
    radix_job,
};
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::privatised::drain::take;
import gpureduce::privatised::job::table_job;

var<storage, read_write> next_targets: array<Target>;
var<storage, read_write> channel_counts: array<ElementCounts>;

const THREADS = 256u;
// Each thread has a *block* of this many consecutive digits, from 1 to 16.
const BLOCK = DIGITS / THREADS;
// The counts of the blocks are added up in *bunches* of this many.
const BUNCH = 16u;

// First each digit's count, then the sum of the earlier counts of its block.
var<workgroup> in_block: array<u32, DIGITS + DIGITS / 32u>;
var<workgroup> counts: array<u32, THREADS>;
// How many elements are in earlier blocks.
var<workgroup> below: array<u32, THREADS>;
var<workgroup> witnesses: array<u32, DIGITS>;

// A gap after every 32 entries spreads the starts of the blocks over the memory banks.
fn spaced(digit: u32) -> u32 {
    return digit + digit / 32u;
}

fn take_count(channel: u32, bucket: u32, thread: u32, nth: u32) -> u32 {
    if nth >= BLOCK {
        return 0u;
    }
    return take(channel, cell_of(bucket, nth * THREADS + thread), 0u);
}

fn take_counts(channel: u32, bucket: u32, thread: u32, first: u32) -> vec4u {
    return vec4(
        take_count(channel, bucket, thread, first),
        take_count(channel, bucket, thread, first + 1u),
        take_count(channel, bucket, thread, first + 2u),
        take_count(channel, bucket, thread, first + 3u),
    );
}

fn store_count(thread: u32, nth: u32, count: u32) {
    if nth < BLOCK {
        in_block[spaced(nth * THREADS + thread)] = count;
    }
}

fn store_counts(thread: u32, first: u32, four: vec4u) {
    store_count(thread, first, four.x);
    store_count(thread, first + 1u, four.y);
    store_count(thread, first + 2u, four.z);
    store_count(thread, first + 3u, four.w);
}

// Moves a bucket's row of the table into `in_block`. It has no loop, so that the loads overlap.
fn take_row(channel: u32, bucket: u32, thread: u32) {
    let a = take_counts(channel, bucket, thread, 0u);
    @if(DIGITS_2048) let b = take_counts(channel, bucket, thread, 4u);
    @if(DIGITS_4096) let c = take_counts(channel, bucket, thread, 8u);
    @if(DIGITS_4096) let d = take_counts(channel, bucket, thread, 12u);
    store_counts(thread, 0u, a);
    @if(DIGITS_2048) store_counts(thread, 4u, b);
    @if(DIGITS_4096) store_counts(thread, 8u, c);
    @if(DIGITS_4096) store_counts(thread, 12u, d);
}

// Puts `before` in the place of a count, and returns the sum of both.
fn pass_count(thread: u32, nth: u32, before: u32) -> u32 {
    if nth >= BLOCK {
        return before;
    }
    let at = spaced(thread * BLOCK) + nth;
    let count = in_block[at];
    in_block[at] = before;
    return before + count;
}

fn pass_counts(thread: u32, first: u32, before: u32) -> u32 {
    let half = pass_count(thread, first + 1u, pass_count(thread, first, before));
    return pass_count(thread, first + 3u, pass_count(thread, first + 2u, half));
}

fn sum_block(thread: u32) -> u32 {
    var sum = pass_counts(thread, 0u, 0u);
    @if(DIGITS_2048) sum = pass_counts(thread, 4u, sum);
    @if(DIGITS_4096) sum = pass_counts(thread, 12u, pass_counts(thread, 8u, sum));
    return sum;
}

fn count_at(block: u32, end: u32) -> u32 {
    return select(0u, counts[block % THREADS], block < end);
}

fn four_counts(first: u32, stride: u32, end: u32) -> u32 {
    return count_at(first, end) + count_at(first + stride, end)
        + count_at(first + 2u * stride, end) + count_at(first + 3u * stride, end);
}

// Adds up to BUNCH of `counts`.
fn bunch_of_counts(first: u32, stride: u32, end: u32) -> u32 {
    return four_counts(first, stride, end) + four_counts(first + 4u * stride, stride, end)
        + four_counts(first + 8u * stride, stride, end) + four_counts(first + 12u * stride, stride, end);
}

// Fills `below` and returns the total: first within bunches of blocks, then across them.
fn accumulate(block: u32) -> u32 {
    let bunch_start = block - block % BUNCH;
    workgroupBarrier();
    let count = sum_block(block);
    counts[block] = count;
    workgroupBarrier();
    let within_bunch = bunch_of_counts(bunch_start, 1u, block);
    workgroupBarrier();
    counts[block] = within_bunch + count;
    workgroupBarrier();
    below[block] = bunch_of_counts(BUNCH - 1u, BUNCH, bunch_start) + within_bunch;
    workgroupBarrier();
    return bunch_of_counts(BUNCH - 1u, BUNCH, THREADS);
}

// How many elements have a lesser digit.
fn count_below(digit: u32) -> u32 {
    return below[digit / BLOCK] + in_block[spaced(digit)];
}

fn count_with(digit: u32, total: u32) -> u32 {
    return select(count_below((digit + 1u) % DIGITS), total, digit == DIGITS - 1u) - count_below(digit);
}

fn digit_at(rank: u32) -> u32 {
    var digit = 0u;
    for (var step = DIGITS / 2u; step > 0u; step /= 2u) {
        digit += select(0u, step, count_below(digit + step) <= rank);
    }
    return digit;
}

fn first_rank(nth_target: u32, total: u32) -> u32 {
    @if(TOP_K) return max(min(top_job.wanted, total), 1u) - 1u;
    @else {
        let ranks = ranks_of(nth_target % radix_job.side_targets, total);
        return select(ranks.high, ranks.low, nth_target < radix_job.side_targets);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let bucket = workgroup.x;
    let channel = table_job.first_tile.y + workgroup.y;
    // Only a bucket's first target has counts in its row. The other rows are empty, so it does no harm to
    // take the row before knowing which this is. Then the loads need not wait for the answer.
    @if(FIRST_PASS) let prefix = RadixKey();
    @else let prefix = known_target(channel, bucket).prefix;
    take_row(channel, bucket, thread);
    @if(CELL_WITNESS) witnesses[thread] = take(channel, cell_of(bucket, thread), 1u);
    @if(!FIRST_PASS) if bucket_of(channel, prefix) != bucket {
        return;
    }
    let total = accumulate(thread);
    @if(FIRST_PASS && TOP_K) if thread == 0u {
        atomicStore(&candidates.count, 0u);
    }
    @elif(FIRST_PASS) if thread == THREADS - 1u {
        channel_counts[channel] = ElementCounts(total, take(channel, NAN_CELL, 0u));
    }
    for (var nth_target = thread; nth_target < radix_job.channel_targets; nth_target += THREADS) {
        @if(FIRST_PASS) var known = Target();
        @else let known = known_target(channel, nth_target);
        @if(FIRST_PASS) known.target_rank = first_rank(nth_target, total);
        @if(FIRST_PASS) let follows = true;
        @else let follows = is_same(known.prefix, prefix);
        if follows {
            let digit = digit_at(known.target_rank);
            var next = Target();
            next.prefix = followed_by(prefix, digit);
            next.target_rank = known.target_rank - count_below(digit);
            @if(CELL_WITNESS) next.witness = witnesses[digit];
            @if(TOP_K) next.bucket_size = count_with(digit, total);
            next_targets[channel * radix_job.channel_targets + nth_target] = next;
        }
    }
}
