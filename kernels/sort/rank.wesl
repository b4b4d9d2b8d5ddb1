// Ranks keys within a *warp*: WARP threads that hold consecutive keys. The threads whose keys have the
// same digit are *peers*. They find each other by subgroup ballots, or else through bits in workgroup memory.

import gpureduce::sort::job::{DIGITS, DIGIT_BITS, THREADS, TILE};

const WARP: u32 = constants::WARP;
const WARPS = THREADS / WARP;
const COUNTERS = WARPS * DIGITS;

// While keys are ranked: a counter for each digit of each warp, then as many words for the peers' bits.
// Later, one word of each key or payload of the tile.
var<workgroup> pool: array<atomic<u32>, max(TILE, 2u * COUNTERS)>;

// Built-ins that are the same in every thread. Ballots are used only where subgroups are full, and hold whole
// warps.
struct Subgroups {
    @builtin(workgroup_id) workgroup: vec3u,
    @if(SUBGROUPS) @builtin(subgroup_size) size: u32,
    @if(SUBGROUPS) @builtin(num_subgroups) count: u32,
}

fn has_ballots(subgroups: Subgroups) -> bool {
    @if(SUBGROUPS) return (subgroups.size >= WARP) & (subgroups.size * subgroups.count == THREADS);
    @else return false;
}

// A barrier must follow.
fn clear_counters(thread_index: u32, subgroups: Subgroups) {
    for (var word = thread_index; word < select(2u, 1u, has_ballots(subgroups)) * COUNTERS; word += THREADS) {
        atomicStore(&pool[word], 0u);
    }
}

// The threads of a subgroup whose digit has the same bit as this thread's: a word of 32 of them.
@if(SUBGROUPS)
fn sharing_bit(digit: u32, bit: u32, lane: u32, size: u32) -> u32 {
    let is_set = (digit & (1u << bit)) != 0u;
    let ballot = subgroupBallot(is_set);
    let word = select(select(ballot.x, ballot.y, lane >= 32u), select(ballot.z, ballot.w, lane >= 96u), lane >= 64u);
    return select(~0u, select(ballot.x, word, size > 32u) ^ select(~0u, 0u, is_set), bit < DIGIT_BITS);
}

@if(SUBGROUPS)
fn rank_by_ballots(digit: u32, thread_index: u32, size: u32) -> u32 {
    let lane = thread_index % size;
    var peers = sharing_bit(digit, 0u, lane, size) & sharing_bit(digit, 1u, lane, size);
    peers &= sharing_bit(digit, 2u, lane, size) & sharing_bit(digit, 3u, lane, size);
    peers &= sharing_bit(digit, 4u, lane, size) & sharing_bit(digit, 5u, lane, size);
    peers &= sharing_bit(digit, 6u, lane, size) & sharing_bit(digit, 7u, lane, size);
    peers = (peers >> (lane % 32u / WARP * WARP)) & (0xffffffffu >> (32u - WARP));
    let earlier_peers = countOneBits(peers & ((1u << (lane % WARP)) - 1u));
    let last_peer = firstLeadingBit(peers);
    var counted = 0u;
    if last_peer == lane % WARP {
        counted = atomicAdd(&pool[thread_index / WARP * DIGITS + digit], earlier_peers + 1u);
    }
    return subgroupShuffle(counted, lane / WARP * WARP + last_peer) + earlier_peers;
}

fn rank_in_memory(digit: u32, thread_index: u32) -> u32 {
    let counter = thread_index / WARP * DIGITS + digit;
    let bit = 1u << (thread_index % WARP);
    atomicOr(&pool[COUNTERS + counter], bit);
    workgroupBarrier();
    let peers = atomicLoad(&pool[COUNTERS + counter]);
    let counted = atomicLoad(&pool[counter]);
    workgroupBarrier();
    atomicAnd(&pool[COUNTERS + counter], ~bit);
    atomicAdd(&pool[counter], 1u);
    return counted + countOneBits(peers & (bit - 1u));
}

// For each of four keys, how many earlier keys of its warp have its digit. Every thread must call this.
fn rank_four(digits: vec4u, thread_index: u32, subgroups: Subgroups) -> vec4u {
    var ranks = vec4u();
    if has_ballots(subgroups) {
        @if(SUBGROUPS) {
            ranks.x = rank_by_ballots(digits.x, thread_index, subgroups.size);
            ranks.y = rank_by_ballots(digits.y, thread_index, subgroups.size);
            ranks.z = rank_by_ballots(digits.z, thread_index, subgroups.size);
            ranks.w = rank_by_ballots(digits.w, thread_index, subgroups.size);
        }
    } else {
        ranks.x = rank_in_memory(digits.x, thread_index);
        ranks.y = rank_in_memory(digits.y, thread_index);
        ranks.z = rank_in_memory(digits.z, thread_index);
        ranks.w = rank_in_memory(digits.w, thread_index);
    }
    return ranks;
}

// This and the next two functions take four warps at a time, so that the loads overlap.
fn counters_of(warp: u32, digit: u32) -> vec4u {
    return pool_words((warp + vec4(0u, 1u, 2u, 3u)) * DIGITS + digit);
}

fn tile_count(digit: u32) -> u32 {
    var count = 0u;
    for (var warp = 0u; warp < WARPS; warp += 4u) {
        count += dot(counters_of(warp, digit), vec4(1u));
    }
    return count;
}

// Replaces each warp's counter with the place in the tile of its first key that has this digit.
fn set_warp_starts(digit: u32, digit_start: u32) {
    var start = digit_start;
    for (var warp = 0u; warp < WARPS; warp += 4u) {
        let counts = counters_of(warp, digit);
        let starts = start + vec4(0u, counts.x, counts.x + counts.y, counts.x + counts.y + counts.z);
        set_pool_words((warp + vec4(0u, 1u, 2u, 3u)) * DIGITS + digit, starts);
        start = starts.w + counts.w;
    }
}

fn pool_words(at: vec4u) -> vec4u {
    return vec4(atomicLoad(&pool[at.x]), atomicLoad(&pool[at.y]), atomicLoad(&pool[at.z]), atomicLoad(&pool[at.w]));
}

fn set_pool_words(at: vec4u, words: vec4u) {
    atomicStore(&pool[at.x], words.x);
    atomicStore(&pool[at.y], words.y);
    atomicStore(&pool[at.z], words.z);
    atomicStore(&pool[at.w], words.w);
}
