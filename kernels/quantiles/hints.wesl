// A hash table from prefixes to leaders, which spares most elements the search among many goals.

import gpureduce::walks::batch::THREADS;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::quantiles::goals;
import gpureduce::quantiles::goals::{Code, NO_GOAL, is_same, known_goal, one_word, radix_job};

const HINT_BITS: u32 = constants::HINT_BITS;
const HINTS = 1u << HINT_BITS;
// Set in a hint that goals of several prefixes hash to.
const CROWDED = 0x40000000u;

// The first of the goals that hash here, counted through the workgroup's channels, or NO_GOAL.
var<workgroup> hints: array<atomic<u32>, HINTS>;
var<private> first_channel: u32 = 0u;

// One prefix has a different hint in each channel.
fn hint_of(channel: u32, prefix: Code) -> u32 {
    let hash = (one_word(prefix) * 0x9e3779b1u) >> (32u - HINT_BITS);
    return (hash + channel * (HINTS / 4u)) % HINTS;
}

fn prefix_of(goal: u32) -> Code {
    return known_goal(first_channel, goal).prefix;
}

// Every thread must call this, and a barrier must follow.
fn fill(rank: u32, line: u32) {
    first_channel = line;
    let each = radix_job.channel_goals;
    for (var hint = rank; hint < HINTS; hint += THREADS) {
        atomicStore(&hints[hint], NO_GOAL);
    }
    workgroupBarrier();
    for (var goal = rank; goal < CHANNELS * each; goal += THREADS) {
        atomicMin(&hints[hint_of(goal / each, prefix_of(goal))], goal);
    }
    workgroupBarrier();
    for (var goal = rank; goal < CHANNELS * each; goal += THREADS) {
        let hint = hint_of(goal / each, prefix_of(goal));
        if !is_same(prefix_of(atomicLoad(&hints[hint]) & ~CROWDED), prefix_of(goal)) {
            atomicOr(&hints[hint], CROWDED);
        }
    }
}

fn leader_of(channel: u32, prefix: Code) -> u32 {
    let hint = atomicLoad(&hints[hint_of(channel, prefix)]);
    if hint == NO_GOAL {
        return NO_GOAL;
    }
    if hint >= CROWDED {
        return goals::leader_of(first_channel + channel, prefix);
    }
    return select(NO_GOAL, hint - channel * radix_job.channel_goals, is_same(prefix_of(hint), prefix));
}
