// Selects from a tile of any length, as the package `tile` of scan/tiles.wesl.
// Each thread has a block of consecutive quads, and reads it twice.

import gpureduce::choosing::items::{ITEM_WORDS, chosen_of, item_of, state_of, write_count, write_word};
import gpureduce::fold::state::{State, combine_states};
import gpureduce::scan::job::scan_job;
import gpureduce::scan::workgroup::{Scanned, scan_workgroup};
import gpureduce::walks::quad::Quad;

alias Held = Scanned;

fn take_up(tile: vec3u, rank: u32) -> Held {
    var count = State();
    for (var nth = rank * scan_job.trips; nth < (rank + 1u) * scan_job.trips; nth++) {
        count = combine_states(count, state_of(chosen_of(walk::read_quad(tile, nth, walk::is_whole(tile)))));
    }
    return scan_workgroup(count, rank);
}

// Returns the next place.
fn write_item(place: u32, quad: Quad, k: u32, is_chosen: bool) -> u32 {
    if is_chosen {
        var item = item_of(quad, k);
        for (var word = 0u; word < ITEM_WORDS; word++) {
            write_word(place, word, item[word]);
        }
    }
    return place + u32(is_chosen);
}

fn write_tile(tile: vec3u, rank: u32, carry: State, held: Held) {
    var place = carry[0] + held.before[0];
    for (var nth = rank * scan_job.trips; nth < (rank + 1u) * scan_job.trips; nth++) {
        let quad = walk::read_quad(tile, nth, walk::is_whole(tile));
        let chosen = chosen_of(quad);
        place = write_item(place, quad, 0u, chosen[0]);
        place = write_item(place, quad, 1u, chosen[1]);
        place = write_item(place, quad, 2u, chosen[2]);
        place = write_item(place, quad, 3u, chosen[3]);
    }
    write_count(tile, rank, carry[0] + held.total[0]);
}
