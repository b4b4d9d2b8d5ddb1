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
    tiles: u32,
    // Whether an earlier pass of this run has tried to fill them.
    are_tried: u32,
    is_backwards: u32,
}

var<uniform> shortlist_job: ShortlistJob;
// For each tile, an entry whose first word is the length. Then each tile's room.
var<storage, read_write> shortlists: array<Entry>;

var<workgroup> wanted: atomic<u32>;
var<private> start: u32 = 0u;
var<private> is_filling: bool = false;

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

// For every thread, before a barrier. Returns the length, which is past the room if there is no list.
fn open(rank: u32, tile: u32) -> u32 {
    start = shortlist_job.tiles + tile * shortlist_job.room;
    if rank == 0u {
        atomicStore(&wanted, 0u);
    }
    var length = 0xffffffffu;
    if shortlist_job.are_tried != 0u {
        length = shortlists[tile].low;
    }
    return length;
}

fn keep(x: Value, index: u32) {
    if is_filling {
        let place = atomicAdd(&wanted, 1u);
        is_filling = place < shortlist_job.room;
        if is_filling {
            shortlists[start + place] = entry_of(x, index);
        }
    }
}

// For one thread of a workgroup that tried to fill its list, after a barrier.
fn close(tile: u32) {
    shortlists[tile].low = atomicLoad(&wanted);
}
