// A tile's *shortlist* holds those of its elements that later passes still need, which then read it
// and not the tile. If they are too many it is not used, and the next pass tries again.

import gpureduce::element::Value;
import gpureduce::soft::value::{bits_of, from_bits};
import gpureduce::wide::Wide;

struct Entry {
    low: u32,
    @if(VALUE_64) high: u32,
    @if(TOP) index: u32,
}

struct ShortlistJob {
    // The entries that each tile has room for.
    room: u32,
    // Whether an earlier pass of this run has tried to fill them.
    are_tried: u32,
}

var<uniform> shortlist_job: ShortlistJob;
// For each tile, an entry whose first word is the length. Then each tile's room.
var<storage, read_write> shortlists: array<Entry>;

fn entry_of(x: Value, index: u32) -> Entry {
    var entry = Entry();
    entry.low = bits_of(x).x;
    @if(VALUE_64) entry.high = bits_of(x).y;
    @if(TOP) entry.index = index;
    return entry;
}

fn value_of(entry: Entry) -> Value {
    @if(VALUE_64) return from_bits(Wide(entry.low, entry.high));
    @else return from_bits(Wide(entry.low, 0u));
}
