// Counts a tile's elements up to the ends of each bracket, and appends its candidates. See brackets.wesl.
// A thread has one batch of four quads. Most of its counts are zero, and so need no atomic.

import gpureduce::quantiles::brackets::{Codes, are_nan, bracket_counts, bracket_job, codes_of};
import gpureduce::walks::batch::{Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

var<storage, read> bracket_ends: vec4u;
var<storage, read_write> candidates: array<u32>;

// The tile's counts, two to a word: two words for each bracket, then those left out and the NaNs.
var<workgroup> tile_counts: array<atomic<u32>, 5>;
var<workgroup> first_places: array<u32, 2>;

alias Held = array<Codes, 4>;

fn count_of(flags: vec4<bool>) -> u32 {
    return dot(vec4u(flags), vec4(1u));
}

fn held_quad(quad: Quad, unusable: ptr<function, u32>) -> Codes {
    let four = codes_of(quad.channels[0], quad.inside);
    *unusable += count_of(quad.inside & !four.exist) + (count_of(are_nan(four)) << 16u);
    return four;
}

fn held_batch(batch: Batch, unusable: ptr<function, u32>) -> Held {
    return Held(held_quad(batch[0], unusable), held_quad(batch[1], unusable), held_quad(batch[2], unusable), held_quad(batch[3], unusable));
}

// A byte for each count of `BracketCounts`.
fn counts_of(four: Codes, bracket: u32) -> u32 {
    let codes = four.codes ^ vec4(bracket_job.flips[bracket]);
    let low = vec4(bracket_ends[2u * bracket]);
    let high = vec4(bracket_ends[2u * bracket + 1u]);
    var counts = select(vec4(0x01010000u), vec4(0x00010000u), codes == high);
    counts = select(select(counts, vec4(0x00010100u), codes == low), vec4(0x00010101u), codes < low);
    return dot(select(vec4u(), counts, four.exist & (codes <= high)), vec4(1u));
}

// The thread's candidates, and the place of the first among the tile's.
struct Share { count: u32, place: u32 }

fn count_bracket(held: Held, bracket: u32) -> Share {
    let counts = counts_of(held[0], bracket) + counts_of(held[1], bracket) + counts_of(held[2], bracket) + counts_of(held[3], bracket);
    var share = Share(counts >> 24u, 0u);
    if counts != 0u {
        atomicAdd(&tile_counts[2u * bracket], counts & 0x00ff00ffu);
        share.place = atomicAdd(&tile_counts[2u * bracket + 1u], (counts >> 8u) & 0x00ff00ffu) >> 16u;
    }
    return share;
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

fn append_code(code: u32, is_candidate: bool, place: u32) -> u32 {
    if is_candidate {
        candidates[place] = code;
    }
    return place + u32(is_candidate);
}

fn append_quad(four: Codes, bracket: u32, place: u32) -> u32 {
    let codes = four.codes ^ vec4(bracket_job.flips[bracket]);
    let chosen = four.exist & (codes > vec4(bracket_ends[2u * bracket])) & (codes < vec4(bracket_ends[2u * bracket + 1u]));
    let half = append_code(codes.y, chosen.y, append_code(codes.x, chosen.x, place));
    return append_code(codes.w, chosen.w, append_code(codes.z, chosen.z, half));
}

fn append(held: Held, bracket: u32, share: Share) {
    let place = first_places[bracket] + share.place;
    if (share.count != 0u) & (place + share.count <= bracket_job.room) {
        let half = append_quad(held[1], bracket, append_quad(held[0], bracket, bracket * bracket_job.room + place));
        _ = append_quad(held[3], bracket, append_quad(held[2], bracket, half));
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) tile: vec3u) {
    if thread_index < 5u {
        atomicStore(&tile_counts[thread_index], 0u);
    }
    workgroupBarrier();
    walk::enter(tile);
    var unusable = 0u;
    var held = Held();
    if walk::is_whole(tile) {
        held = held_batch(read_batch(tile, thread_index, 0u, 1u, true), &unusable);
    } else {
        held = held_batch(read_batch(tile, thread_index, 0u, 1u, false), &unusable);
    }
    let first = count_bracket(held, 0u);
    @if(TWO_BRACKETS) let second = count_bracket(held, 1u);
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
    append(held, 0u, first);
    @if(TWO_BRACKETS) append(held, 1u, second);
}
