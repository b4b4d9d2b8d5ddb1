// A hash table from prefixes to buckets, which spares most elements a binary search among many targets. Its
// entries are *hints*.

import gpureduce::walks::batch::THREADS;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::quantiles::targets;
import gpureduce::quantiles::targets::{RadixKey, NO_TARGET, is_same, known_target, one_word, radix_job};

const HINT_BITS: u32 = constants::HINT_BITS;
const HINTS = 1u << HINT_BITS;
// Set in a hint that targets of several prefixes hash to.
const CROWDED = 0x40000000u;

// The first of the targets that hash here, counted through the workgroup's channels, or NO_TARGET.
var<workgroup> hints: array<atomic<u32>, HINTS>;
var<private> first_channel: u32 = 0u;

// One prefix has a different hint in each channel.
fn hint_of(channel: u32, prefix: RadixKey) -> u32 {
    let hash = (one_word(prefix) * 0x9e3779b1u) >> (32u - HINT_BITS);
    return (hash + channel * (HINTS / 4u)) % HINTS;
}

fn prefix_of(nth_target: u32) -> RadixKey {
    return known_target(first_channel, nth_target).prefix;
}

// Every thread must call this, and a barrier must follow.
fn fill(thread_index: u32, plane: u32) {
    first_channel = plane;
    let each = radix_job.channel_targets;
    for (var hint = thread_index; hint < HINTS; hint += THREADS) {
        atomicStore(&hints[hint], NO_TARGET);
    }
    workgroupBarrier();
    for (var nth_target = thread_index; nth_target < CHANNELS * each; nth_target += THREADS) {
        atomicMin(&hints[hint_of(nth_target / each, prefix_of(nth_target))], nth_target);
    }
    workgroupBarrier();
    for (var nth_target = thread_index; nth_target < CHANNELS * each; nth_target += THREADS) {
        let hint = hint_of(nth_target / each, prefix_of(nth_target));
        if !is_same(prefix_of(atomicLoad(&hints[hint]) & ~CROWDED), prefix_of(nth_target)) {
            atomicOr(&hints[hint], CROWDED);
        }
    }
}

fn bucket_of(channel: u32, prefix: RadixKey) -> u32 {
    let hint = atomicLoad(&hints[hint_of(channel, prefix)]);
    if hint == NO_TARGET {
        return NO_TARGET;
    }
    if hint >= CROWDED {
        return targets::bucket_of(first_channel + channel, prefix);
    }
    return select(NO_TARGET, hint - channel * radix_job.channel_targets, is_same(prefix_of(hint), prefix));
}
