// Counts the next digit of each element that has a target's prefix. In the FIRST_PASS, every element has.
// With COLLECTS it counts nothing, and lists each element up to the target's prefix as a candidate for TopK.
// targets.wesl defines the terms.

import gpureduce::element::{Value, is_nan};
import gpureduce::walks::quad::CHANNELS;
import gpureduce::quantiles::keys::key_of;
import gpureduce::quantiles::targets;
import gpureduce::quantiles::targets::{
    RadixKey, NAN_CELL, NO_TARGET, cell_of, digit_of, is_before, is_same, known_target,
    prefix_of, radix_job, top_word,
};
import gpureduce::quantiles::hints;
import gpureduce::privatised::table;

alias Four = array<RadixKey, 4>;

// With FEW_TARGETS each channel has up to four targets, whose prefixes stay in registers. With EIGHT_TARGETS
// too, there is only one channel, and it has four more.
var<private> prefixes: array<Four, CHANNELS>;
var<private> more_prefixes: Four;
var<private> index: u32 = 0u;
// What this thread has seen, so that passes.wesl can skip its elements later: the top word of its best key,
// and a bit for each digit, modulo 32.
var<private> best_word: u32 = 0xffffffffu;
var<private> digit_bits: u32 = 0u;

fn four_prefixes(channel: u32, first: u32) -> Four {
    let four = min(first + vec4(0u, 1u, 2u, 3u), vec4(radix_job.channel_targets - 1u));
    return Four(
        known_target(channel, four.x).prefix,
        known_target(channel, four.y).prefix,
        known_target(channel, four.z).prefix,
        known_target(channel, four.w).prefix,
    );
}

fn begin(thread_index: u32, plane: u32) {
    @if(!FIRST_PASS && !FEW_TARGETS && !GROUPED) hints::fill(thread_index, plane);
    @if(FEW_TARGETS) prefixes[0] = four_prefixes(plane, 0u);
    @if(FEW_TARGETS && CHANNELS_2) prefixes[1] = four_prefixes(1u, 0u);
    @if(FEW_TARGETS && CHANNELS_3) prefixes[2] = four_prefixes(2u, 0u);
    @if(FEW_TARGETS && CHANNELS_4) prefixes[3] = four_prefixes(3u, 0u);
    @if(EIGHT_TARGETS) more_prefixes = four_prefixes(plane, 4u);
}

fn matches(four: Four, prefix: RadixKey) -> vec4<bool> {
    return vec4(is_same(four[0], prefix), is_same(four[1], prefix), is_same(four[2], prefix), is_same(four[3], prefix));
}

fn first_match(same: vec4<bool>, first: u32, otherwise: u32) -> u32 {
    let last_two = select(select(otherwise, first + 3u, same.w), first + 2u, same.z);
    return select(select(last_two, first + 1u, same.y), first, same.x);
}

// Most elements have no target's prefix, and it is quicker to rule that out than to find a bucket.
fn may_have_bucket(channel: u32, prefix: RadixKey) -> bool {
    @if(EIGHT_TARGETS) return any(matches(prefixes[0], prefix) | matches(more_prefixes, prefix));
    @elif(FEW_TARGETS && !TOP_K) return any(matches(prefixes[channel], prefix));
    @else return true;
}

// Call it only if `may_have_bucket`, since the last of a few targets is taken without a test.
fn bucket_of(channel: u32, prefix: RadixKey) -> u32 {
    @if(GROUPED) return targets::bucket_of(channel, prefix);
    @elif(TOP_K) return select(NO_TARGET, 0u, is_same(prefixes[0][0], prefix));
    @elif(EIGHT_TARGETS) {
        let later = first_match(matches(more_prefixes, prefix), 4u, 7u);
        return first_match(matches(prefixes[0], prefix), 0u, later);
    }
    @elif(FEW_TARGETS) return first_match(matches(prefixes[channel], prefix), 0u, 3u);
    @else return hints::bucket_of(channel, prefix);
}

fn is_usual() -> bool {
    return true;
}

fn count(x: Value, channel: u32, cell: u32) {
    let place = table::place_of(channel, cell);
    table::count(place);
    digit_bits |= 1u << (cell % 32u);
    @if(CELL_WITNESS) table::witness(place, bitcast<u32>(x));
}

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    let key = key_of(x, index);
    @if(COLLECTS) if !is_before(prefixes[0][0], prefix_of(key)) {
        gpureduce::select::candidates::append(x, index);
    }
    @elif(FIRST_PASS && TOP_K) {
        count(x, channel, digit_of(key));
        best_word = min(best_word, top_word(key));
    }
    // One NaN makes every quantile NaN, so it does not matter where later passes count it.
    @elif(FIRST_PASS) count(x, channel, select(digit_of(key), NAN_CELL, is_nan(x)));
    @else if may_have_bucket(channel, prefix_of(key)) {
        let bucket = bucket_of(channel, prefix_of(key));
        if bucket != NO_TARGET {
            count(x, channel, cell_of(bucket, digit_of(key)));
        }
    }
}
