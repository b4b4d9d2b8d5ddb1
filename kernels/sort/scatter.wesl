// Moves a tile's keys, and up to two payloads, to where this pass's digit puts them.
//
// The tile is first sorted in workgroup memory, so that neighbouring threads write neighbouring words.
// A thread holds four fours of words. It uses BATCH of them, and compilers drop the rest.

import gpureduce::fold::state::State;
import gpureduce::grid::workgroup_number;
import gpureduce::scan::workgroup::scan_workgroup;
import gpureduce::sort::job::{BATCH, DIGITS, Keys, THREADS, TILE, digits_of, keys_in, sort_job, striped};
import gpureduce::sort::look_back::{look_back, post_own_count, sort_state};
import gpureduce::sort::rank::{
    Subgroups, WARP, clear_counters, has_ballots, pool_words, rank_four, set_pool_words, set_warp_starts, tile_count,
};

// The words of one key, and of one item of each payload.
@if(VALUE_64) const KEY_WORDS = 2u;
@else const KEY_WORDS = 1u;
const FIRST_WORDS: u32 = constants::FIRST_WORDS;
const SECOND_WORDS: u32 = constants::SECOND_WORDS;

var<storage, read_write> keys_out: array<u32>;
var<storage, read> first_in: array<u32>;
var<storage, read_write> first_out: array<u32>;
var<storage, read> second_in: array<u32>;
var<storage, read_write> second_out: array<u32>;

// What to add to a key's place in the sorted tile to get its place in the array, by its digit.
var<workgroup> digit_shifts: array<u32, DIGITS>;

alias Words = array<vec4u, 4>;

struct Thread {
    @builtin(local_invocation_index) index: u32,
    @if(SUBGROUPS) @builtin(subgroup_invocation_id) lane: u32,
    @if(SUBGROUPS) @builtin(subgroup_id) subgroup: u32,
}

// One word of each key, or of each item of a payload. `number` is 0 for the keys, and 1 or 2 for a payload.
struct Column { number: u32, words: u32, word: u32 }

var<private> own_index: u32 = 0u;
var<private> tile_start: u32 = 0u;
var<private> tile_length: u32 = 0u;

// The places in the tile of a thread's nth four. A warp holds consecutive keys.
fn own_places(nth: u32) -> vec4u {
    return (own_index / WARP * 4u * BATCH + 4u * nth + vec4(0u, 1u, 2u, 3u)) * WARP + own_index % WARP;
}

fn load_word(column: Column, index: u32) -> u32 {
    let at = index * column.words + column.word;
    @if(SECOND_PAYLOAD) if column.number == 2u { return second_in[at]; }
    @if(FIRST_PAYLOAD) if column.number == 1u { return first_in[at]; }
    return keys_in[at];
}

fn load_four(column: Column, nth: u32) -> vec4u {
    let at = tile_start + min(own_places(nth), vec4(tile_length - 1u));
    if (nth >= BATCH) | ((column.number == 1u) & (sort_job.makes_indices != 0u)) {
        return at;
    }
    return vec4(load_word(column, at.x), load_word(column, at.y), load_word(column, at.z), load_word(column, at.w));
}

fn load(column: Column) -> Words {
    return Words(load_four(column, 0u), load_four(column, 1u), load_four(column, 2u), load_four(column, 3u));
}

fn store_word(column: Column, index: u32, word: u32, is_inside: bool) {
    let at = index * column.words + column.word;
    if is_inside {
        @if(SECOND_PAYLOAD) if column.number == 2u { second_out[at] = word; }
        @if(FIRST_PAYLOAD) if column.number == 1u { first_out[at] = word; }
        if column.number == 0u { keys_out[at] = word; }
    }
}

fn store_four(column: Column, nth: u32, at: vec4u, words: vec4u) {
    let inside = striped(nth, own_index) < vec4(tile_length);
    store_word(column, at.x, words.x, inside.x);
    store_word(column, at.y, words.y, inside.y);
    store_word(column, at.z, words.z, inside.z);
    store_word(column, at.w, words.w, inside.w);
}

fn store(column: Column, at: Words, words: Words) {
    store_four(column, 0u, at[0], words[0]);
    @if(BATCH_2) store_four(column, 1u, at[1], words[1]);
    @if(BATCH_3) store_four(column, 2u, at[2], words[2]);
    @if(BATCH_4) store_four(column, 3u, at[3], words[3]);
}

// Puts each word at its place in the sorted tile. Every thread must call this, and a barrier must follow.
fn stage(words: Words, places: Words) {
    workgroupBarrier();
    set_pool_words(places[0], words[0]);
    @if(BATCH_2) set_pool_words(places[1], words[1]);
    @if(BATCH_3) set_pool_words(places[2], words[2]);
    @if(BATCH_4) set_pool_words(places[3], words[3]);
}

fn staged() -> Words {
    var words = Words();
    words[0] = pool_words(striped(0u, own_index));
    @if(BATCH_2) words[1] = pool_words(striped(1u, own_index));
    @if(BATCH_3) words[2] = pool_words(striped(2u, own_index));
    @if(BATCH_4) words[3] = pool_words(striped(3u, own_index));
    return words;
}

fn exchange(words: Words, places: Words) -> Words {
    stage(words, places);
    workgroupBarrier();
    return staged();
}

// Past the end of the array, keys get the last digit, and so stay at the end of the tile.
fn own_digits(low: vec4u, high: vec4u, nth: u32) -> vec4u {
    return select(vec4(DIGITS - 1u), digits_of(Keys(low, high), sort_job.pass_number), own_places(nth) < vec4(tile_length));
}

// Each key's digit in the low byte, and above that its rank within its warp, which saves registers.
fn ranked(low: vec4u, high: vec4u, nth: u32, subgroups: Subgroups) -> vec4u {
    let digits = own_digits(low, high, nth);
    return digits | (rank_four(digits, own_index, subgroups) << vec4(8u));
}

fn place_in_tile(ranks: vec4u) -> vec4u {
    return pool_words(own_index / WARP * DIGITS + ranks % 256u) + ranks / 256u;
}

fn place_in_array(low: vec4u, high: vec4u, nth: u32) -> vec4u {
    let digits = digits_of(Keys(low, high), sort_job.pass_number);
    let shifts = vec4(digit_shifts[digits.x], digit_shifts[digits.y], digit_shifts[digits.z], digit_shifts[digits.w]);
    return shifts + striped(nth, own_index);
}

fn move_payload(number: u32, words: u32, places: Words, destinations: Words) {
    for (var word = 0u; word < words; word++) {
        let column = Column(number, words, word);
        store(column, destinations, exchange(load(column), places));
    }
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread, subgroups: Subgroups) {
    @if(SUBGROUPS) let thread_index = select(thread.index, thread.subgroup * subgroups.size + thread.lane, has_ballots(subgroups));
    @else let thread_index = thread.index;
    let tile = workgroup_number(subgroups.workgroup);
    let end = length::value();
    if tile * TILE >= end {
        return;
    }
    own_index = thread_index;
    tile_start = tile * TILE;
    tile_length = min(end - tile_start, TILE);
    var low = load(Column(0u, KEY_WORDS, 0u));
    var high = Words();
    @if(VALUE_64) high = load(Column(0u, KEY_WORDS, 1u));
    let digit = thread_index % DIGITS;
    @if(SINGLE_PASS) let in_array = atomicLoad(&sort_state[sort_job.pass_number * DIGITS + digit]);
    @else let in_array = atomicLoad(&sort_state[digit * sort_job.tiles + tile]);
    clear_counters(thread_index, subgroups);
    workgroupBarrier();

    var places = Words();
    places[0] = ranked(low[0], high[0], 0u, subgroups);
    @if(BATCH_2) places[1] = ranked(low[1], high[1], 1u, subgroups);
    @if(BATCH_3) places[2] = ranked(low[2], high[2], 2u, subgroups);
    @if(BATCH_4) places[3] = ranked(low[3], high[3], 3u, subgroups);
    workgroupBarrier();

    // The first DIGITS threads each have a digit. One scan finds where that digit starts in the tile, and in
    // the array.
    var in_tile = 0u;
    if thread_index < DIGITS {
        in_tile = tile_count(digit);
        @if(SINGLE_PASS) post_own_count(tile, digit, in_tile);
    }
    let starts = scan_workgroup(State(in_tile, in_array), thread_index).before;
    if thread_index < DIGITS {
        set_warp_starts(digit, starts[0]);
    }
    workgroupBarrier();
    places[0] = place_in_tile(places[0]);
    @if(BATCH_2) places[1] = place_in_tile(places[1]);
    @if(BATCH_3) places[2] = place_in_tile(places[2]);
    @if(BATCH_4) places[3] = place_in_tile(places[3]);
    @if(VALUE_64) high = exchange(high, places);
    stage(low, places);

    // As late as can be, so that the other tiles have had time to post their counts.
    @if(SINGLE_PASS) let destination = starts[1] + look_back(tile, thread_index, in_tile);
    @else let destination = in_array;
    if thread_index < DIGITS {
        digit_shifts[digit] = destination - starts[0];
    }
    workgroupBarrier();
    low = staged();
    var destinations = Words();
    destinations[0] = place_in_array(low[0], high[0], 0u);
    @if(BATCH_2) destinations[1] = place_in_array(low[1], high[1], 1u);
    @if(BATCH_3) destinations[2] = place_in_array(low[2], high[2], 2u);
    @if(BATCH_4) destinations[3] = place_in_array(low[3], high[3], 3u);
    store(Column(0u, KEY_WORDS, 0u), destinations, low);
    @if(VALUE_64) store(Column(0u, KEY_WORDS, 1u), destinations, high);
    @if(FIRST_PAYLOAD) move_payload(1u, FIRST_WORDS, places, destinations);
    @if(SECOND_PAYLOAD) move_payload(2u, SECOND_WORDS, places, destinations);
}
