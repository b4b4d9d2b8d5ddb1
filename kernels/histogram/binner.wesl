// Counts each element in the cell of its bin. The package `ruler` is ruler.wesl.

import gpureduce::element::Value;
import gpureduce::soft::value::bits_of;
import gpureduce::walks::batch::THREADS;
import gpureduce::walks::quad::CHANNELS;
import gpureduce::privatised::job::table_job;
import gpureduce::privatised::sums::add_to_sum;
import gpureduce::privatised::table;
import ruler::{Key, Ruler, bin_of, is_in_range, key_of, read_key, read_ruler, record_start, threshold_start};

var<workgroup> slot_thresholds: array<Key, table::SLOTS>;
var<private> rulers: array<Ruler, CHANNELS>;
var<private> first_channel: u32 = 0u;

// Where the record of a channel's bins starts. With SHARED_BINS, all channels use the first record.
fn record_of(channel: u32) -> u32 {
    @if(SHARED_BINS) return 0u;
    @else return record_start(first_channel + channel, table_job.channel_cells);
}

fn begin(thread_index: u32, plane: u32) {
    first_channel = plane;
    rulers[0] = read_ruler(record_of(0u));
    @if(CHANNELS_2) rulers[1] = read_ruler(record_of(1u));
    @if(CHANNELS_3) rulers[2] = read_ruler(record_of(2u));
    @if(CHANNELS_4) rulers[3] = read_ruler(record_of(3u));
    @if(!CACHED && !GROUPED) for (var slot = thread_index; slot < table::slots_in_use(); slot += THREADS) {
        let channel = select(slot / table_job.channel_cells, 0u, CHANNELS == 1u);
        let bin = slot - channel * table_job.channel_cells;
        slot_thresholds[slot] = read_key(threshold_start(record_of(channel), bin));
    }
}

fn ruler_of(channel: u32) -> Ruler {
    @if(SHARED_BINS) return rulers[0];
    @elif(GROUPED) return read_ruler(record_of(channel));
    @else return rulers[channel];
}

fn threshold(channel: u32, bin: u32) -> Key {
    @if(CACHED || GROUPED) return read_key(threshold_start(record_of(channel), bin));
    @else return slot_thresholds[channel * table_job.channel_cells + bin];
}

// Whether arithmetic can guess the bin in every channel, so that no element needs a binary search.
fn is_usual() -> bool {
    const last = CHANNELS - 1u;
    let scales = vec4(rulers[0].scale, rulers[min(1u, last)].scale, rulers[min(2u, last)].scale, rulers[last].scale);
    @if(VALUE_64) return false;
    @elif(GROUPED) return true;
    @else return all(scales != vec4(0.0));
}

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    let own = ruler_of(channel);
    @if(GROUPED) let can_guess = own.scale != 0.0;
    @else let can_guess = usual;
    if is_in_range(key_of(bits_of(x)), own) {
        let place = table::place_of(channel, bin_of(bits_of(x), own, channel, can_guess));
        @if(!WEIGHTED) table::count(place);
        @if(CELL_SUMS) add_to_sum(place, x);
    }
}
