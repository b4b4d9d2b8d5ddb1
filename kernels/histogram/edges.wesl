// Makes edges, thresholds and rulers from a range that a reducer left on the GPU.
// A thread has one edge of one channel. The arithmetic is `numpy.linspace`'s.

import gpureduce::element::{Value, is_finite};
import gpureduce::histogram::ruler::{Key, Ruler, float64_key};
import gpureduce::order::{is_before, to_key};
import gpureduce::soft::number;
import gpureduce::soft::number::{SINGLE, Soft, encode, from_count, is_less, one_half};
import gpureduce::soft::value::{FORMAT, exactly, from_bits};
import gpureduce::privatised::job::{item_of, table_job};
import gpureduce::wide::Wide;

// The places of the range count words. If there are fewer ranges than channels, they repeat.
struct EdgesJob { bins: u32, min_word: u32, max_word: u32, channel_words: u32, ranges: u32 }

var<uniform> edges_job: EdgesJob;
var<storage, read> range_words: array<u32>;
var<storage, read_write> histogram_rulers: array<Ruler>;
var<storage, read_write> histogram_thresholds: array<Key>;
var<storage, read_write> histogram_edges: array<u32>;

struct Range { low: Soft, high: Soft }

fn read_end(word: u32) -> Value {
    @if(VALUE_64) return from_bits(Wide(range_words[word], range_words[word + 1u]));
    @else return from_bits(Wide(range_words[word], 0u));
}

fn range_of(channel: u32) -> Range {
    let low = read_end(channel * edges_job.channel_words + edges_job.min_word);
    let high = read_end(channel * edges_job.channel_words + edges_job.max_word);
    // As NumPy does for an empty array.
    if !is_finite(low) || !is_finite(high) || is_before(to_key(high), to_key(low)) {
        return Range(from_count(0u), from_count(1u));
    }
    let ends = Range(number::rounded(exactly(low), FORMAT), number::rounded(exactly(high), FORMAT));
    if is_less(ends.low, ends.high) {
        return ends;
    }
    return Range(number::subtract(ends.low, one_half(), FORMAT), number::add(ends.high, one_half(), FORMAT));
}

fn edge_at(index: u32, range: Range, step: Soft) -> Soft {
    let edge = number::add(number::multiply(from_count(index), step, FORMAT), range.low, FORMAT);
    if index == edges_job.bins || is_less(range.high, edge) {
        return range.high;
    }
    return edge;
}

// The least key that reaches an edge, or else the greatest that does not pass it.
fn key_at(edge: Soft, upward: bool) -> Key {
    @if(VALUE_INTEGER && !VALUE_64) return bitcast<Key>(number::to_integer(edge, upward));
    @else {
        // Both zeros are on the edge.
        var stored = number::decode(encode(edge, FORMAT), FORMAT);
        stored.negative = select(stored.negative, upward, number::is_zero(stored));
        @if(VALUE_64) return float64_key(encode(stored, FORMAT));
        @else return to_key(from_bits(encode(stored, FORMAT)));
    }
}

fn to_f32(x: Soft) -> f32 {
    return bitcast<f32>(encode(x, SINGLE).x);
}

fn ruler_of(range: Range, step: Soft, last_bin: u32) -> Ruler {
    var ruler = Ruler(key_at(range.low, true), key_at(range.high, false), last_bin, 0.0, 0.0);
    @if(VALUE_INTEGER && !VALUE_64) {
        ruler.origin = select(0.0, -0.5, ruler.first == ruler.last);
        ruler.scale = 1.0 / to_f32(step);
    }
    @elif(!VALUE_64) {
        let reach = max(abs(to_f32(range.low)), abs(to_f32(range.high)));
        let narrowest = max(reach * constants::NARROWEST_RELATIVE, constants::NARROWEST);
        if reach < constants::FARTHEST && to_f32(step) > narrowest {
            ruler.origin = to_f32(range.low);
            ruler.scale = 1.0 / to_f32(step);
        }
    }
    return ruler;
}

// Whether an element in the range can reach an edge. Only one integer is in a widened range.
fn is_reached(edge: Soft, range: Range) -> bool {
    @if(VALUE_INTEGER && !VALUE_64) return !is_less(exactly(key_at(range.high, false)), edge);
    @else return true;
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let bins = edges_job.bins;
    let item = item_of(id.x, bins + 1u);
    let index = item.nth;
    let channel = item.channel;
    if channel >= table_job.channels {
        return;
    }
    let range = range_of(channel % edges_job.ranges);
    let step = number::divide(number::subtract(range.high, range.low, FORMAT), bins, FORMAT);
    let edge = edge_at(index, range, step);
    let bits = encode(edge, FORMAT);
    let place = channel * (bins + 1u) + index;
    @if(VALUE_INTEGER || VALUE_64) {
        histogram_edges[2u * place] = bits.x;
        histogram_edges[2u * place + 1u] = bits.y;
    }
    @else histogram_edges[place] = bits.x;
    if index == bins {
        return;
    }
    histogram_thresholds[channel * bins + index] = key_at(edge, true);
    if is_reached(edge, range) && (index + 1u == bins || !is_reached(edge_at(index + 1u, range, step), range)) {
        histogram_rulers[channel] = ruler_of(range, step, index);
    }
}
