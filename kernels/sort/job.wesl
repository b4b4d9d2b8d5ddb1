// What the kernels of a stable radix sort share. A pass sorts by one digit, from the least significant digit
// up, and each workgroup has a *tile* of the keys. The package `length` has the number of keys.

import gpureduce::radix::sort_key;
import gpureduce::soft::value::from_bits;
import gpureduce::wide::Wide;

const THREADS: u32 = constants::THREADS;
// A thread has 4 × BATCH keys, and BATCH is at most 4.
const BATCH: u32 = constants::BATCH;
const TILE = 4u * BATCH * THREADS;
const DIGIT_BITS: u32 = constants::DIGIT_BITS;
// It is at most THREADS, so that each digit can have a thread.
const DIGITS = 1u << DIGIT_BITS;
const PASSES: u32 = constants::PASSES;

struct SortJob {
    pass_number: u32,
    // How many tiles there is room for.
    tiles: u32,
    // How many tiles a workgroup of count.wesl takes.
    tiles_each: u32,
    // How often a thread may look again for another tile's count, in all.
    patience: u32,
    // Whether the first payload is not stored yet, and is each key's index.
    makes_indices: u32,
}

var<uniform> sort_job: SortJob;
var<storage, read> keys_in: array<u32>;

// The bits of four keys. Only keys of 64 bits have high words.
struct Keys { low: vec4u, high: vec4u }

fn load_keys(at: vec4u) -> Keys {
    @if(VALUE_64) return Keys(load_words(2u * at), load_words(2u * at + 1u));
    @else return Keys(load_words(at), vec4u());
}

fn load_words(at: vec4u) -> vec4u {
    return vec4(keys_in[at.x], keys_in[at.y], keys_in[at.z], keys_in[at.w]);
}

fn digit_of(keys: Keys, k: u32, pass_number: u32) -> u32 {
    let key = sort_key(from_bits(Wide(keys.low[k], keys.high[k])));
    @if(VALUE_64) return gpureduce::soft::words::shift_right(key, pass_number * DIGIT_BITS).x % DIGITS;
    @else return (key >> (pass_number * DIGIT_BITS)) % DIGITS;
}

fn digits_of(keys: Keys, pass_number: u32) -> vec4u {
    return vec4(
        digit_of(keys, 0u, pass_number),
        digit_of(keys, 1u, pass_number),
        digit_of(keys, 2u, pass_number),
        digit_of(keys, 3u, pass_number),
    );
}

// The places in a tile of a thread's nth four, when neighbouring threads take neighbouring keys.
fn striped(nth: u32, thread_index: u32) -> vec4u {
    return (4u * nth + vec4(0u, 1u, 2u, 3u)) * THREADS + thread_index;
}
