// Finishes and writes the outputs of one chunk of a scan. The conditions are:
//
// - WIDE_OUTPUT: an output is one number, and the first quads go to `scan_fours` in wide stores. All other
//   outputs go to `scan_words`.
// - NARROW_OUTPUT: outputs keep the source's 8 or 16 bits. `scan_job.origin` then counts numbers, not words.
// - LINES: the scan runs along an axis, and the input `outputs` gives each element's position.
// - TO_STATES: states are written as they are, for a later scan.
// - FOR_HOST: the outputs are the more exact form that the host reads.

import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::scan::job::scan_job;
import gpureduce::convert::{to_bfloat16, to_float16};
import gpureduce::scan::quad::Prefixes;
import gpureduce::scan::span::{Span, within};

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

@if(FOR_HOST) alias Output = op::ForHost;
@else alias Output = op::Finished;

fn finish(accumulator: op::Acc) -> Output {
    @if(FOR_HOST) return op::finish_for_host(accumulator);
    @else return op::finish(accumulator);
}

fn bits_of(accumulator: op::Acc) -> u32 {
    let bits = bitcast<u32>(finish(accumulator));
    @if(!NARROW_OUTPUT) return bits;
    @elif(NARROW_BFLOAT) return to_bfloat16(bits);
    @elif(!VALUE_INTEGER) return to_float16(bits);
    // The result for no elements is an end of i32's range, and must become that end of the narrow type's.
    @elif(NARROW_CLAMPS) {
        const greatest = i32(NARROW_MASK / 2u);
        return bitcast<u32>(clamp(bitcast<i32>(bits), -greatest - 1, greatest)) & NARROW_MASK;
    }
    @else return bits & NARROW_MASK;
}

fn pack_four(bits: vec4u) -> Four {
    @if(!NARROW_OUTPUT) return bits;
    @elif(NARROW_8) return bits.x | (bits.y << 8u) | (bits.z << 16u) | (bits.w << 24u);
    @else return bits.xz | (bits.yw << vec2(16u));
}

fn write_word(position: u32, word: u32, bits: u32) {
    scan_words[scan_job.origin + position * output_words::COUNT + word] = bits;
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
    @else output_words::write(position, finish(accumulator));
}

fn write_element(element: u32, line: u32, state: State) {
    if element >= scan_job.count {
        return;
    }
    @if(LINES) let position = outputs::fetch(gpureduce::inputs::coordinates::along_line(vec4(element)), false)[0][0];
    @elif(GATHERED) let position = walk::gathered[element] * constants::OUTPUTS + line;
    @else let position = element * constants::OUTPUTS + line;
    @if(TO_STATES) output_words::write(position, state);
    @else {
        write_output(position, state[0]);
        @if(CHANNELS_2) write_output(position + 1u, state[1]);
        @if(CHANNELS_3) write_output(position + 2u, state[2]);
        @if(CHANNELS_4) write_output(position + 3u, state[3]);
    }
}

// An element's output. `part` folds the span's elements that the output includes. `own` folds them up to and
// including the element, even if the scan is exclusive.
fn output_for(span: Span, part: State, own: State, line: u32) -> State {
    var state = within(span, part);
    @if(SEGMENTED) {
        // An exclusive scan has not met the element's own key yet.
        state = combine_states(state, gpureduce::scan::segmented::keyed(empty_state(), own[0].key));
        state = gpureduce::scan::initial::after_initial(line, state);
    }
    return state;
}

fn word_of(state: State) -> u32 {
    return state_words::split(state)[0];
}

fn pair_of(first: State, second: State) -> vec4u {
    let a = pair_words::split(finish(first[0]));
    let b = pair_words::split(finish(second[0]));
    return vec4(a[0], a[1], b[0], b[1]);
}

// `before` folds the span's elements before the quad, and `parts` fold them up to each element of the quad.
fn write_quad(tile: vec3u, quad: u32, span: Span, before: State, parts: Prefixes) {
    let in_line = tile.x * scan_job.tile_quads + quad;
    if (quad >= scan_job.tile_quads) | (4u * in_line >= scan_job.count) {
        return;
    }
    var chosen = parts;
    if scan_job.exclusive != 0u {
        chosen = Prefixes(before, parts[0], parts[1], parts[2]);
    }
    let a = output_for(span, chosen[0], parts[0], tile.y);
    let b = output_for(span, chosen[1], parts[1], tile.y);
    let c = output_for(span, chosen[2], parts[2], tile.y);
    let d = output_for(span, chosen[3], parts[3], tile.y);
    let flat_quad = tile.y * scan_job.line_quads + in_line;
    @if(WIDE_OUTPUT) if flat_quad < scan_job.wide_quads {
        @if(WIDE_PAIRS) {
            scan_fours[2u * flat_quad] = pair_of(a, b);
            scan_fours[2u * flat_quad + 1u] = pair_of(c, d);
        }
        @elif(TO_STATES) scan_fours[flat_quad] = vec4(word_of(a), word_of(b), word_of(c), word_of(d));
        @else scan_fours[flat_quad] = pack_four(vec4(bits_of(a[0]), bits_of(b[0]), bits_of(c[0]), bits_of(d[0])));
        return;
    }
    write_element(4u * in_line, tile.y, a);
    write_element(4u * in_line + 1u, tile.y, b);
    write_element(4u * in_line + 2u, tile.y, c);
    write_element(4u * in_line + 3u, tile.y, d);
}

// `before` is the fold of the span's elements that come before the quad, and `prefixes` are the quad's own.
fn write_after(tile: vec3u, quad: u32, span: Span, before: State, prefixes: Prefixes) {
    @if(CAPPED) write_quad(tile, quad, span, before, Prefixes(
        combine_states(before, prefixes[0]),
        combine_states(before, prefixes[1]),
        combine_states(before, prefixes[2]),
        combine_states(before, prefixes[3]),
    ));
    @else write_quad(tile, quad, Span(combine_states(span.start, before), State(), State()), empty_state(), prefixes);
}
