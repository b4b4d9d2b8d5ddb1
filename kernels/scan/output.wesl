// Finishes and writes the outputs of one window, which has `count` elements.
//
// With WIDE_OUTPUT an output is one number, and the first `wide_quads` quads take one store each.
// The rest goes to `scan_words`, where the window's first output is at `origin`: in numbers with
// NARROW_OUTPUT, which keeps the source's 8 or 16 bits, else in words. It may be negative.
// With LINES, the input `outputs` gives each element's position.

import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::scan::job::scan_job;
import gpureduce::scan::narrow::{to_bfloat16, to_float16};
import gpureduce::scan::quad::Prefixes;

@if(NARROW_OUTPUT) alias Word = atomic<u32>;
@else alias Word = u32;
@if(NARROW_8) alias Four = u32;
@elif(NARROW_OUTPUT) alias Four = vec2u;
@else alias Four = vec4u;
@if(NARROW_8) const NARROW_BITS = 8u;
@else const NARROW_BITS = 16u;
const NARROW_MASK = (1u << NARROW_BITS) - 1u;

var<storage, read_write> scan_words: array<Word>;
var<storage, read_write> scan_fours: array<Four>;

fn bits_of(accumulator: op::Acc) -> u32 {
    let bits = bitcast<u32>(op::finish(accumulator));
    @if(!NARROW_OUTPUT) return bits;
    @elif(NARROW_BFLOAT) return to_bfloat16(bits);
    @elif(!VALUE_INTEGER) return to_float16(bits);
    @else return bits & NARROW_MASK;
}

fn pack_four(bits: vec4u) -> Four {
    @if(!NARROW_OUTPUT) return bits;
    @elif(NARROW_8) return bits.x | (bits.y << 8u) | (bits.z << 16u) | (bits.w << 24u);
    @else return bits.xz | (bits.yw << vec2(16u));
}

fn write_word(position: u32, word: u32, bits: u32) {
    scan_words[scan_job.origin + position * result_words::COUNT + word] = bits;
}

fn write_output(position: u32, accumulator: op::Acc) {
    @if(NARROW_OUTPUT) {
        // The rest of the word may be another workgroup's.
        let number = scan_job.origin + position;
        let word = number / (32u / NARROW_BITS);
        let shift = number * NARROW_BITS % 32u;
        atomicAnd(&scan_words[word], ~(NARROW_MASK << shift));
        atomicOr(&scan_words[word], bits_of(accumulator) << shift);
    }
    @else result_words::write(position, op::finish(accumulator));
}

fn write_element(element: u32, line: u32, state: State) {
    if element >= scan_job.count {
        return;
    }
    @if(LINES) let position = outputs::fetch(gpureduce::inputs::spots::along_line(vec4(element)), false)[0][0];
    @else let position = element * constants::OUTPUTS + line;
    write_output(position, state[0]);
    @if(CHANNELS_2) write_output(position + 1u, state[1]);
    @if(CHANNELS_3) write_output(position + 2u, state[2]);
    @if(CHANNELS_4) write_output(position + 3u, state[3]);
}

// `before` is the fold of all that comes before the quad.
fn write_quad(tile: vec3u, quad: u32, before: State, prefixes: Prefixes) {
    if quad >= scan_job.tile_quads {
        return;
    }
    var own = prefixes;
    if scan_job.exclusive != 0u {
        own = Prefixes(empty_state(), prefixes[0], prefixes[1], prefixes[2]);
    }
    let a = combine_states(before, own[0]);
    let b = combine_states(before, own[1]);
    let c = combine_states(before, own[2]);
    let d = combine_states(before, own[3]);
    let flat_quad = tile.x * scan_job.tile_quads + quad;
    @if(WIDE_OUTPUT) if flat_quad < scan_job.wide_quads {
        let bits = vec4(bits_of(a[0]), bits_of(b[0]), bits_of(c[0]), bits_of(d[0]));
        scan_fours[flat_quad] = pack_four(bits);
        return;
    }
    write_element(4u * flat_quad, tile.y, a);
    write_element(4u * flat_quad + 1u, tile.y, b);
    write_element(4u * flat_quad + 2u, tile.y, c);
    write_element(4u * flat_quad + 3u, tile.y, d);
}
