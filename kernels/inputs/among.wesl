// The ids that `gr.among` looks for. As an input, each element is the count of ids.
//
// The table has that count, and then the ids in the order of their bits, each followed by its index in `wanted`.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::wide::{Wide, is_less};

alias Element = u32;
const CHANNELS = 1u;
const ID_WORDS: u32 = constants::ID_WORDS;

var<storage, read> table: array<u32>;
var<private> id_count: u32 = 0u;

fn enter(line: u32) {
    id_count = table[0];
}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<u32, 4>, 1> {
    return array(array(id_count, id_count, id_count, id_count));
}

fn start_of(entry: u32) -> u32 {
    return 1u + entry * (ID_WORDS + 1u);
}

fn id_at(entry: u32) -> Wide {
    return Wide(table[start_of(entry)], select(0u, table[start_of(entry) + 1u], ID_WORDS == 2u));
}

// A binary search among one or more entries. An id that is not there gives all ones.
fn label_of(id: Wide, entries: u32) -> u32 {
    var found = 0u;
    for (var left = entries; left > 1u; left -= left / 2u) {
        found += select(left / 2u, 0u, is_less(id, id_at(found + left / 2u)));
    }
    return select(~0u, table[start_of(found) + ID_WORDS], all(id_at(found) == id));
}
