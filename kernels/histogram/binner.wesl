// Counts each element in the cell of its bin.

import gpureduce::element::Value;
import gpureduce::histogram::ruler::{Key, Ruler, is_before, key_of, position};
import gpureduce::walks::batch::THREADS;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::privatised::job::table_job;
import gpureduce::privatised::sums::add_to_sum;
import gpureduce::privatised::table;

var<storage, read> histogram_rulers: array<Ruler>;
var<storage, read> histogram_thresholds: array<Key>;

var<workgroup> slot_thresholds: array<Key, table::SLOTS>;
var<private> rulers: array<Ruler, CHANNELS>;
var<private> first_threshold: u32 = 0u;

fn begin(thread_index: u32, line: u32) {
    rulers[0] = histogram_rulers[line];
    @if(CHANNELS_2) rulers[1] = histogram_rulers[1];
    @if(CHANNELS_3) rulers[2] = histogram_rulers[2];
    @if(CHANNELS_4) rulers[3] = histogram_rulers[3];
    first_threshold = line * table_job.channel_cells;
    @if(!CACHED && !GROUPED) for (var slot = thread_index; slot < table::slots_in_use(); slot += THREADS) {
        slot_thresholds[slot] = histogram_thresholds[first_threshold + slot];
    }
}

// With SHARED_BINS, all channels have the first one's.
fn ruler_of(channel: u32) -> Ruler {
    @if(SHARED_BINS) return rulers[0];
    @elif(GROUPED) return histogram_rulers[channel];
    @else return rulers[channel];
}

fn threshold(channel: u32, bin: u32) -> Key {
    let cell = channel * table_job.channel_cells + bin;
    @if(SHARED_BINS) return histogram_thresholds[bin];
    @elif(CACHED || GROUPED) return histogram_thresholds[first_threshold + cell];
    @else return slot_thresholds[cell];
}

fn search(key: Key, channel: u32) -> u32 {
    var low = 0u;
    var high = ruler_of(channel).last_bin;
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

// Whether no ruler needs `search`.
fn is_usual() -> bool {
    const last = CHANNELS - 1u;
    let scales = vec4(rulers[0].scale, rulers[min(1u, last)].scale, rulers[min(2u, last)].scale, rulers[last].scale);
    @if(VALUE_64) return false;
    @elif(GROUPED) return true;
    @else return all(scales != vec4(0.0));
}

// Adding 1.5 × 2¹⁹ leaves a count of sixteenths in the low bits. Converting would be slower.
fn nearest_edge(x: Value, ruler: Ruler) -> u32 {
    let biased = (position(x, ruler) - ruler.origin) * ruler.scale + 786432.5;
    return (bitcast<u32>(biased) - 0x49400000u) / 16u;
}

fn bin_of(x: Value, key: Key, channel: u32, usual: bool) -> u32 {
    @if(GROUPED) let can_guess = ruler_of(channel).scale != 0.0;
    @else let can_guess = usual;
    @if(!VALUE_64) if can_guess {
        let edge = min(nearest_edge(x, ruler_of(channel)), ruler_of(channel).last_bin);
        return edge - u32(key < threshold(channel, edge));
    }
    return search(key, channel);
}

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    let key = key_of(x);
    // The keys of NaN lie beyond every edge.
    if !is_before(key, ruler_of(channel).first) & !is_before(ruler_of(channel).last, key) {
        let place = table::place_of(channel, bin_of(x, key, channel, usual));
        @if(!WEIGHTED) table::count(place);
        @if(CELL_SUMS) add_to_sum(place, x);
    }
}
