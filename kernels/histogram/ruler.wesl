// Finds a number's bin, for histograms and for keys. Only comparisons of integer keys decide, so bins are exact.
//
// A bin's *threshold* is the least key that reaches its left edge. Each channel has a *record* of words: a ruler,
// the thresholds, and the edges. One shader may bin several types, so each use links a copy of this module.

import gpureduce::convert::double_of_integer;
import gpureduce::wide::Wide;

@if(BINNED_64) alias Key = Wide;
@elif(BINNED_UNSIGNED) alias Key = u32;
@else alias Key = i32;

@if(BINNED_64) const KEY_WORDS = 2u;
@else const KEY_WORDS = 1u;
@if(BINNED_64 || BINNED_INTEGER) const EDGE_WORDS = 2u;
@else const EDGE_WORDS = 1u;
const RULER_WORDS = 2u * KEY_WORDS + 3u;

struct Ruler {
    // The keys from the first to the last are in a bin.
    first: Key,
    last: Key,
    // The bin of `last`. Later thresholds may be past the type's range, and mean nothing.
    last_bin: u32,
    // (position − origin) × scale is within half a bin of the true bin. Where float32 cannot do that, scale
    // is 0.
    origin: f32,
    scale: f32,
}

var<storage, read> records: array<u32>;

fn record_start(channel: u32, bins: u32) -> u32 {
    return channel * (RULER_WORDS + bins * (KEY_WORDS + EDGE_WORDS) + EDGE_WORDS);
}

fn threshold_start(record: u32, bin: u32) -> u32 {
    return record + RULER_WORDS + bin * KEY_WORDS;
}

fn edge_start(record: u32, bins: u32, edge: u32) -> u32 {
    return threshold_start(record, bins) + edge * EDGE_WORDS;
}

fn read_key(word: u32) -> Key {
    @if(BINNED_64) return Key(records[word], records[word + 1u]);
    @else return bitcast<Key>(records[word]);
}

fn read_ruler(record: u32) -> Ruler {
    let rest = record + 2u * KEY_WORDS;
    return Ruler(
        read_key(record),
        read_key(record + KEY_WORDS),
        records[rest],
        bitcast<f32>(records[rest + 1u]),
        bitcast<f32>(records[rest + 2u]),
    );
}

fn threshold(channel: u32, bin: u32) -> Key {
    @if(ONE_RECORD) return read_key(threshold_start(0u, bin));
    @else return binner::threshold(channel, bin);
}

fn is_before(a: Key, b: Key) -> bool {
    @if(BINNED_64) return gpureduce::wide::is_less_signed(a, b);
    @else return a < b;
}

// Negative floats count away from zero, so their magnitude is flipped.
fn float_key(bits: Wide) -> Key {
    @if(BINNED_64) return bits ^ (Wide(bitcast<u32>(bitcast<i32>(bits.y) >> 31u)) & Wide(~0u, 0x7fffffffu));
    @else return bitcast<i32>(bits.x) ^ ((bitcast<i32>(bits.x) >> 31u) & 0x7fffffff);
}

fn key_of(bits: Wide) -> Key {
    @if(!BINNED_INTEGER) return float_key(bits);
    @elif(!BINNED_64) return bitcast<Key>(bits.x);
    // NumPy compares 64-bit integers with the edges as float64.
    @elif(BINNED_UNSIGNED) return float_key(double_of_integer(bits, false));
    @else return float_key(double_of_integer(bits, true));
}

// The keys of NaN lie beyond every edge.
fn is_in_range(key: Key, ruler: Ruler) -> bool {
    return !is_before(key, ruler.first) & !is_before(ruler.last, key);
}

// Adding 1.5 × 2¹⁹ leaves a count of sixteenths in the low bits. Converting would be slower.
fn nearest_edge(bits: u32, ruler: Ruler) -> u32 {
    // Integers count from the first key, or float32 could not tell large ones apart.
    @if(BINNED_INTEGER) let position = f32(bits - bitcast<u32>(ruler.first));
    @else let position = bitcast<f32>(bits);
    return (bitcast<u32>((position - ruler.origin) * ruler.scale + 786432.5) - 0x49400000u) / 16u;
}

// For a number that is in range. `can_guess` says that the ruler has a scale.
fn bin_of(bits: Wide, ruler: Ruler, channel: u32, can_guess: bool) -> u32 {
    let key = key_of(bits);
    @if(!BINNED_64) if can_guess {
        let edge = min(nearest_edge(bits.x, ruler), ruler.last_bin);
        return edge - u32(key < threshold(channel, edge));
    }
    var low = 0u;
    var high = ruler.last_bin;
    while low < high {
        let middle = (low + high + 1u) / 2u;
        if is_before(key, threshold(channel, middle)) {
            high = middle - 1u;
        } else {
            low = middle;
        }
    }
    return low;
}
