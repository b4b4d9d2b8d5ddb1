// Makes the records of ruler.wesl from a range that a reducer left on the GPU, or with RANGE_PARAMS from Params.
// A thread has one edge of one channel. The arithmetic is `numpy.linspace`'s.

import gpureduce::element::{Value, highest, is_finite, lowest};
import gpureduce::grid::workgroup_number;
import gpureduce::order::{is_before, to_key};
import gpureduce::soft::number;
import gpureduce::soft::number::{DOUBLE, SINGLE, Soft, choose, decode, encode, from_count, is_less, one_half};
import gpureduce::soft::value::{FORMAT, exactly, from_bits};
import gpureduce::wide::Wide;
import ruler::{EDGE_WORDS, KEY_WORDS, Key, Ruler, edge_start, float_key, record_start, threshold_start};

// Params are Python's numbers, so their edges are rounded to the values' type only at the end.
@if(RANGE_PARAMS) const PRECISION = DOUBLE;
@else const PRECISION = FORMAT;

// Where each min and max are in `range_words`. If there are fewer ranges than channels, the ranges repeat.
struct EdgesJob { bins: u32, min_word: u32, max_word: u32, channel_words: u32, ranges: u32 }

var<uniform> edges_job: EdgesJob;
var<storage, read> range_words: array<u32>;
var<storage, read_write> new_records: array<u32>;

struct Range { low: Soft, high: Soft }

fn read_end(word: u32) -> Value {
    @if(VALUE_64) return from_bits(Wide(range_words[word], range_words[word + 1u]));
    @else return from_bits(Wide(range_words[word], 0u));
}

fn given_range(channel: u32) -> Range {
    @if(RANGE_PARAMS) return Range(decode(ends::low(), DOUBLE), decode(ends::high(), DOUBLE));
    @else {
        let start = channel % edges_job.ranges * edges_job.channel_words;
        let low = read_end(start + edges_job.min_word);
        let high = read_end(start + edges_job.max_word);
        // As NumPy does for an empty array.
        if !is_finite(low) || !is_finite(high) || is_before(to_key(high), to_key(low)) {
            return Range(from_count(0u), from_count(1u));
        }
        return Range(number::rounded(exactly(low), FORMAT), number::rounded(exactly(high), FORMAT));
    }
}

fn range_of(channel: u32) -> Range {
    let given = given_range(channel);
    if is_less(given.low, given.high) {
        return given;
    }
    return Range(number::subtract(given.low, one_half(), PRECISION), number::add(given.high, one_half(), PRECISION));
}

fn edge_at(index: u32, range: Range, step: Soft) -> Soft {
    let edge = number::add(number::multiply(from_count(index), step, PRECISION), range.low, PRECISION);
    if index == edges_job.bins || is_less(range.high, edge) {
        return range.high;
    }
    return edge;
}

// With `upward`, the least key that reaches an edge. Otherwise the greatest key that does not pass the edge.
fn key_at(edge: Soft, upward: bool) -> Key {
    @if(VALUE_INTEGER && !VALUE_64) {
        let raised = choose(edge, exactly(lowest()), is_less(edge, exactly(lowest())));
        let within = choose(raised, exactly(highest()), is_less(exactly(highest()), edge));
        return bitcast<Key>(number::to_integer(within, upward));
    }
    @else {
        // Both zeros are on the edge.
        var stored = decode(encode(edge, FORMAT), FORMAT);
        stored.negative = select(stored.negative, upward, number::is_zero(stored));
        return float_key(encode(stored, FORMAT));
    }
}

fn to_f32(x: Soft) -> f32 {
    return bitcast<f32>(encode(x, SINGLE).x);
}

fn ruler_of(range: Range, step: Soft, last_bin: u32) -> Ruler {
    var own = Ruler(key_at(range.low, true), key_at(range.high, false), last_bin, 0.0, 0.0);
    @if(!VALUE_64) {
        @if(VALUE_INTEGER) let origin = number::subtract(range.low, exactly(own.first), DOUBLE);
        @else let origin = range.low;
        let reach = max(abs(to_f32(range.low)), abs(to_f32(range.high)));
        let narrowest = max(reach * constants::NARROWEST_RELATIVE, constants::NARROWEST);
        if reach < constants::FARTHEST && to_f32(step) > narrowest {
            own.origin = to_f32(origin);
            own.scale = 1.0 / to_f32(step);
        }
    }
    @if(VALUE_INTEGER && !VALUE_64) if is_less(range.high, exactly(lowest())) || is_less(exactly(highest()), range.low) {
        return Ruler(1, 0, 0u, 0.0, 0.0);
    }
    return own;
}

// Whether an element in the range can reach an edge.
fn is_reached(edge: Soft, range: Range) -> bool {
    @if(VALUE_INTEGER && !VALUE_64) return !is_less(exactly(key_at(range.high, false)), edge);
    @else return true;
}

fn write_key(word: u32, key: Key) {
    @if(VALUE_64) {
        new_records[word] = key.x;
        new_records[word + 1u] = key.y;
    }
    @else new_records[word] = bitcast<u32>(key);
}

fn write_ruler(record: u32, own: Ruler) {
    write_key(record, own.first);
    write_key(record + KEY_WORDS, own.last);
    let rest = record + 2u * KEY_WORDS;
    new_records[rest] = own.last_bin;
    new_records[rest + 1u] = bitcast<u32>(own.origin);
    new_records[rest + 2u] = bitcast<u32>(own.scale);
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let item = workgroup_number(workgroup) * constants::THREADS + thread_index;
    if item >= length::value() {
        return;
    }
    let bins = edges_job.bins;
    let channel = item / (bins + 1u);
    let index = item % (bins + 1u);
    let record = record_start(channel, bins);
    let range = range_of(channel);
    let step = number::divide(number::subtract(range.high, range.low, PRECISION), bins, PRECISION);
    let edge = edge_at(index, range, step);
    let bits = encode(edge, FORMAT);
    new_records[edge_start(record, bins, index) + EDGE_WORDS - 1u] = bits.y;
    new_records[edge_start(record, bins, index)] = bits.x;
    if index == bins {
        return;
    }
    write_key(threshold_start(record, index), key_at(edge, true));
    let is_next_reached = index + 1u < bins && is_reached(edge_at(index + 1u, range, step), range);
    if (index == 0u || is_reached(edge, range)) && !is_next_reached {
        write_ruler(record, ruler_of(range, step, index));
    }
}
