// What Select writes: an *item* for each selected element. The number of items goes after the room for all
// elements. An item is the element's index with INDICES, its group with KEYS, or else a value for each
// channel. With GROUPED, an element that is in no group is left out.

import gpureduce::fold::lift::index_of;
import gpureduce::fold::state::State;
import gpureduce::scan::job::is_last_tile;
import gpureduce::soft::value::bits_of;
import gpureduce::walks::quad::{CHANNELS, Quad};

const ITEM_WORDS: u32 = constants::ITEM_WORDS;

alias Item = array<u32, ITEM_WORDS>;

// The part of the result that is bound, in items.
struct ItemsJob {
    first: u32,
    length: u32,
    // The word that gets the number of items, or NO_WORD.
    count_word: u32,
    groups: u32,
}

const NO_WORD = 0xffffffffu;

var<uniform> items_job: ItemsJob;
var<storage, read_write> item_words: array<u32>;

fn channel_of(quad: Quad, k: u32, channel: u32) -> source::Element {
    return quad.channels[channel % source::CHANNELS][k];
}

// An element is chosen only if all its channels are selected.
fn is_chosen(quad: Quad, k: u32) -> bool {
    var chosen = quad.inside[k] & selection::is_selected(quad.channels[0][k]);
    @if(CHANNELS_2) chosen &= selection::is_selected(channel_of(quad, k, 1u));
    @if(CHANNELS_3) chosen &= selection::is_selected(channel_of(quad, k, 2u));
    @if(CHANNELS_4) chosen &= selection::is_selected(channel_of(quad, k, 3u));
    @if(GROUPED) chosen &= selection::label(quad.channels[0][k]) < items_job.groups;
    return chosen;
}

// The *marks* of a quad are a bit for each element that is selected. `bits` has the bit of each of the four.
fn marks_of(quad: Quad, bits: vec4u) -> u32 {
    let chosen = vec4(is_chosen(quad, 0u), is_chosen(quad, 1u), is_chosen(quad, 2u), is_chosen(quad, 3u));
    return dot(vec4u(chosen), bits);
}

// The scan's state for some marks. It has a number for each channel, but only the first is used.
fn state_of(marks: u32) -> State {
    var state = State();
    state[0] = countOneBits(marks);
    return state;
}

fn set_channel(item: ptr<function, Item>, quad: Quad, k: u32, channel: u32) {
    let bits = bits_of(selection::value(channel_of(quad, k, channel), channel));
    (*item)[channel * ITEM_WORDS / CHANNELS] = bits.x;
    @if(VALUE_64) (*item)[2u * channel + 1u] = bits.y;
}

fn item_of(quad: Quad, k: u32) -> Item {
    @if(INDICES) return Item(index_of(quad.channels[0][k], quad.index[k]));
    @elif(KEYS) return Item(selection::label(quad.channels[0][k]));
    @else {
        var item = Item();
        set_channel(&item, quad, k, 0u);
        @if(CHANNELS_2) set_channel(&item, quad, k, 1u);
        @if(CHANNELS_3) set_channel(&item, quad, k, 2u);
        @if(CHANNELS_4) set_channel(&item, quad, k, 3u);
        return item;
    }
}

fn write_item(place: u32, item: Item) {
    if place - items_job.first < items_job.length {
        let at = (place - items_job.first) * ITEM_WORDS;
        item_words[at] = item[0];
        @if(!INDICES && !KEYS && (CHANNELS_2 || VALUE_64)) {
            var words = item;
            for (var word = 1u; word < ITEM_WORDS; word++) {
                item_words[at + word] = words[word];
            }
        }
    }
}

// `count` is the number of items up to the end of this tile.
fn write_count(tile: vec3u, thread_index: u32, count: u32) {
    if thread_index == 0u && is_last_tile(tile) && items_job.count_word != NO_WORD {
        item_words[items_job.count_word] = count;
    }
}
