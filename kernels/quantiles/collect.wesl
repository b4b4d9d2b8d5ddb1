// Counts a tile's elements up to the ends of each bracket, and appends its candidates. See brackets.wesl.
//
// A thread has one batch of four quads. Nearly all elements are *ordinary*: numbers that lie past every
// bracket. One comparison rules those out, and a loop takes the few others.

import gpureduce::element::{highest, is_nan, lowest};
import gpureduce::quantiles::brackets::{bracket_counts, bracket_job, codes_of};
import gpureduce::radix::{value_code, value_of};
import gpureduce::walks::batch::{Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

var<storage, read> bracket_ends: vec4u;
var<storage, read_write> candidates: array<u32>;

// The tile's counts, two to a word: two words for each bracket, then those left out and the NaNs.
var<workgroup> tile_counts: array<atomic<u32>, 5>;
var<workgroup> first_places: array<u32, 2>;
var<workgroup> held_codes: array<u32, 16u * THREADS>;

// The least ordinary code, and how many there are.
fn ordinary_codes() -> vec2u {
    let is_flipped = bracket_job.flips != vec2u();
    @if(TWO_BRACKETS) let highs = bracket_ends.yw;
    @else let highs = vec2(bracket_ends.y, 0u);
    let lower = select(highs, vec2u(), is_flipped);
    let upper = select(~vec2u(), ~highs, is_flipped);
    let before = max(max(lower.x, lower.y), value_code(lowest()));
    let after = min(min(upper.x, upper.y), value_code(highest()));
    return vec2(before + 1u, select(0u, after - before - 1u, after > before));
}

// A bit for each element that is not ordinary, and above those 16 the count of the elements left out.
fn hold_quad(quad: Quad, nth: u32, ordinary: vec2u, thread_index: u32) -> u32 {
    let four = codes_of(quad.channels[0], quad.inside);
    let at = 4u * nth * THREADS + thread_index;
    held_codes[at] = four.codes.x;
    held_codes[at + THREADS] = four.codes.y;
    held_codes[at + 2u * THREADS] = four.codes.z;
    held_codes[at + 3u * THREADS] = four.codes.w;
    let marks = select(vec4u(), vec4(1u, 2u, 4u, 8u) << vec4(4u * nth), four.codes - ordinary.x >= vec4(ordinary.y));
    return dot(select(select(vec4u(), vec4(0x10000u), quad.inside), marks, four.exist), vec4(1u));
}

fn hold_batch(batch: Batch, thread_index: u32) -> u32 {
    let ordinary = ordinary_codes();
    return hold_quad(batch[0], 0u, ordinary, thread_index) + hold_quad(batch[1], 1u, ordinary, thread_index)
        + hold_quad(batch[2], 2u, ordinary, thread_index) + hold_quad(batch[3], 3u, ordinary, thread_index);
}

// A byte for each count of `BracketCounts`.
fn counts_of(unflipped: u32, bracket: u32) -> u32 {
    let code = unflipped ^ bracket_job.flips[bracket];
    let high = bracket_ends[2u * bracket + 1u];
    let low = bracket_ends[2u * bracket];
    let counts = select(select(0x01010000u, 0x00010000u, code == high), 0u, code > high);
    return select(select(counts, 0x00010100u, code == low), 0x00010101u, code < low);
}

// Returns the place of the thread's first candidate among the tile's.
fn add_to_tile(counts: u32, bracket: u32) -> u32 {
    var place = 0u;
    if counts != 0u {
        atomicAdd(&tile_counts[2u * bracket], counts & 0x00ff00ffu);
        place = atomicAdd(&tile_counts[2u * bracket + 1u], (counts >> 8u) & 0x00ff00ffu) >> 16u;
    }
    return place;
}

fn hand_over(bracket: u32) {
    let even = atomicLoad(&tile_counts[2u * bracket]);
    let odd = atomicLoad(&tile_counts[2u * bracket + 1u]);
    if even != 0u {
        atomicAdd(&bracket_counts.brackets[bracket].below, even & 0xffffu);
        atomicAdd(&bracket_counts.brackets[bracket].up_to_low, odd & 0xffffu);
        atomicAdd(&bracket_counts.brackets[bracket].up_to_high, even >> 16u);
        first_places[bracket] = atomicAdd(&bracket_counts.brackets[bracket].candidates, odd >> 16u);
    }
}

fn append(marks: u32, bracket: u32, first: u32, thread_index: u32) {
    var place = first_places[bracket] + first;
    for (var left = marks; (left != 0u) & (place < bracket_job.room); left &= left - 1u) {
        candidates[bracket * bracket_job.room + place] = held_codes[firstTrailingBit(left) * THREADS + thread_index] ^ bracket_job.flips[bracket];
        place++;
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) tile: vec3u) {
    walk::enter(tile);
    if thread_index < 5u {
        atomicStore(&tile_counts[thread_index], 0u);
    }
    var marks = 0u;
    if walk::is_whole(tile) {
        marks = hold_batch(read_batch(tile, thread_index, 0u, 1u, true), thread_index);
    } else {
        marks = hold_batch(read_batch(tile, thread_index, 0u, 1u, false), thread_index);
    }
    var unusable = marks >> 16u;
    // For each bracket: the thread's counts, and a bit for each of its candidates.
    var counts = vec2u();
    var chosen = vec2u();
    for (var left = marks & 0xffffu; left != 0u; left &= left - 1u) {
        let code = held_codes[firstTrailingBit(left) * THREADS + thread_index];
        @if(TWO_BRACKETS) let own = vec2(counts_of(code, 0u), counts_of(code, 1u));
        @else let own = vec2(counts_of(code, 0u), 0u);
        counts += own;
        chosen += (own >> vec2(24u)) << vec2(firstTrailingBit(left));
        unusable += u32(is_nan(value_of(code))) << 16u;
    }
    workgroupBarrier();
    let places = vec2(add_to_tile(counts.x, 0u), add_to_tile(counts.y, 1u));
    if unusable != 0u {
        atomicAdd(&tile_counts[4], unusable);
    }
    workgroupBarrier();
    if thread_index < 2u {
        hand_over(thread_index);
    } else if (thread_index == THREADS - 1u) & (atomicLoad(&tile_counts[4]) != 0u) {
        atomicAdd(&bracket_counts.left_out, atomicLoad(&tile_counts[4]) & 0xffffu);
        atomicAdd(&bracket_counts.nans, atomicLoad(&tile_counts[4]) >> 16u);
    }
    workgroupBarrier();
    append(chosen.x, 0u, places.x, thread_index);
    @if(TWO_BRACKETS) append(chosen.y, 1u, places.y, thread_index);
}
