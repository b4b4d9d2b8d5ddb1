// Ends a pass: chooses each goal's next digit from its leader's row of the table.
// A workgroup's x is its goal and y its channel. Only leaders work, each for all who follow it.

import gpureduce::quantiles::goals::{
    Census, DIGITS, Goal, followed_by, is_same, known_goal, leader_of, nan_cell, select_job,
};
import gpureduce::quantiles::ranks::ranks_of;
import gpureduce::tally::drain::take;
import gpureduce::tally::job::tally_job;

var<storage, read_write> next_goals: array<Goal>;
var<storage, read_write> channel_census: array<Census>;

const RUN = 16u;

var<workgroup> counts: array<u32, DIGITS>;
// How many elements have a lesser digit.
var<workgroup> below: array<u32, DIGITS>;
var<workgroup> witnesses: array<u32, DIGITS>;

fn count_at(digit: u32, end: u32) -> u32 {
    return select(0u, counts[digit % DIGITS], digit < end);
}

fn four_counts(first: u32, stride: u32, end: u32) -> u32 {
    return count_at(first, end) + count_at(first + stride, end)
        + count_at(first + 2u * stride, end) + count_at(first + 3u * stride, end);
}

// Adds up to RUN of `counts`, without a loop, so that the loads overlap.
fn run_of_counts(first: u32, stride: u32, end: u32) -> u32 {
    return four_counts(first, stride, end) + four_counts(first + 4u * stride, stride, end)
        + four_counts(first + 8u * stride, stride, end) + four_counts(first + 12u * stride, stride, end);
}

// Fills `below` and returns the total: first within runs of digits, then across them.
fn accumulate(digit: u32, count: u32) -> u32 {
    let run_start = digit - digit % RUN;
    counts[digit] = count;
    workgroupBarrier();
    let within_run = run_of_counts(run_start, 1u, digit);
    workgroupBarrier();
    counts[digit] = within_run + count;
    workgroupBarrier();
    below[digit] = run_of_counts(RUN - 1u, RUN, run_start) + within_run;
    workgroupBarrier();
    return run_of_counts(RUN - 1u, RUN, DIGITS);
}

fn digit_of(rank: u32) -> u32 {
    var digit = 0u;
    for (var step = DIGITS / 2u; step > 0u; step /= 2u) {
        digit += select(0u, step, below[digit + step] <= rank);
    }
    return digit;
}

@compute @workgroup_size(DIGITS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let leader = workgroup.x;
    let channel = tally_job.first_tile.y + workgroup.y;
    // The rows of goals that do not lead are empty. Taking before knowing hides the latency.
    let count = take(channel, leader * DIGITS + thread, 0u);
    @if(TALLY_WITNESS) witnesses[thread] = take(channel, leader * DIGITS + thread, 1u);
    let prefix = known_goal(channel, leader).prefix;
    if leader_of(channel, prefix) != leader {
        return;
    }
    let total = accumulate(thread, count);
    let is_first_pass = select_job.is_first_pass != 0u;
    if leader == 0u && thread == DIGITS - 1u {
        let nans = take(channel, nan_cell(), 0u);
        if is_first_pass {
            channel_census[channel] = Census(total, nans);
        }
    }
    for (var goal = thread; goal < select_job.channel_goals; goal += DIGITS) {
        var known = known_goal(channel, goal);
        if !is_same(known.prefix, prefix) {
            continue;
        }
        if is_first_pass {
            let ranks = ranks_of(goal % select_job.side_goals, total);
            known.rank = select(ranks.high, ranks.low, goal < select_job.side_goals);
        }
        let digit = digit_of(known.rank);
        var next = Goal(followed_by(prefix, digit), known.rank - below[digit], 0u);
        @if(TALLY_WITNESS) next.witness = witnesses[digit];
        next_goals[channel * select_job.channel_goals + goal] = next;
    }
}
