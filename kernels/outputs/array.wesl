// Writes numbers of 8 to 64 bits into a buffer of words. A position counts numbers, or words for 64 bits.
// The generated package `number` has `fn bits(given: Wide) -> Wide`, which converts a value to what is stored.

import gpureduce::wide::Wide;

struct Job { origin: u32, step: u32, number_step: u32 }

@if(STORED_8) alias Four = u32;
@elif(STORED_16) alias Four = vec2u;
@else alias Four = vec4u;

var<uniform> job: Job;
// Other threads may be writing the rest of a small number's word.
@if(STORED_8 || STORED_16) var<storage, read_write> words: array<atomic<u32>>;
@else var<storage, read_write> words: array<u32>;
// This binds other bytes than `words`, since two writable bindings may not overlap.
var<storage, read_write> fours: array<Four>;

@if(STORED_8) const BITS = 8u;
@else const BITS = 16u;
const MASK = (1u << BITS) - 1u;

fn store(index: u32, nth: u32, given: Wide) {
    let position = job.origin + index * job.step + nth * job.number_step;
    let bits = number::bits(given);
    @if(STORED_8 || STORED_16) {
        let shift = position * BITS % 32u;
        atomicAnd(&words[position / (32u / BITS)], ~(MASK << shift));
        atomicOr(&words[position / (32u / BITS)], (bits.x & MASK) << shift);
    }
    @else words[position] = bits.x;
    @if(STORED_64) words[position + 1u] = bits.y;
}

// For numbers of up to 32 bits.
fn store_four(place: u32, given: array<Wide, 4>) {
    let bits = vec4(number::bits(given[0]).x, number::bits(given[1]).x, number::bits(given[2]).x, number::bits(given[3]).x);
    @if(STORED_8) fours[place] = dot(bits & vec4(MASK), vec4(1u, 0x100u, 0x10000u, 0x1000000u));
    @elif(STORED_16) fours[place] = (bits.xz & vec2(MASK)) | (bits.yw << vec2(16u));
    @else fours[place] = bits;
}
