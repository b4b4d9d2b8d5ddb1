// A small window, sorted in one thread's registers. Entries fall, so that the elements rise and absent ones come last.
// The package `network` has the straight-line code for ENTRIES of them.

import gpureduce::order::Unsigned;
import gpureduce::windows::padded::{entries, greater, lesser, share_at};

const ENTRIES: u32 = constants::ENTRIES;

// The window's size, and how far each of its elements lies from its corner.
struct Window { size: u32, offsets: array<vec4u, (ENTRIES + 3u) / 4u> }

var<uniform> small_window: Window;

var<private> held: array<Unsigned, ENTRIES>;
// How many elements the window has.
var<private> count: u32 = 0u;

fn load(corner: u32, nth: u32) {
    let place = corner + small_window.offsets[nth / 4u][nth % 4u];
    let exists = nth < small_window.size;
    held[nth] = select(Unsigned(), entries[place], exists);
    @if(PRESENCE) count += select(0u, share_at(place, held[nth]), exists);
    @else count += share_at(place, held[nth]);
}

fn order(first: u32, second: u32) {
    let a = held[first];
    let b = held[second];
    held[first] = greater(a, b);
    held[second] = lesser(a, b);
}
