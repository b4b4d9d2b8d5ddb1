// Rules out whole tiles after the first pass: if k other tiles each hold an element that is better
// than a tile's best, that tile has none of the best k.

import gpureduce::quantiles::goals::{Code, as_code, as_words, is_before, select_job};
import gpureduce::quantiles::shortlist::shortlist_job;
import gpureduce::walks::batch::THREADS;

const LAST = 0xffffffffu;

var<storage, read_write> tile_bests: array<Code>;

var<private> own_best: Code = Code(LAST);
var<workgroup> best_words: array<atomic<u32>, 3>;
var<workgroup> better_tiles: atomic<u32>;

// For every thread, before a barrier.
fn open(rank: u32) {
    if rank < 3u {
        atomicStore(&best_words[rank], LAST);
        atomicStore(&better_tiles, 0u);
    }
}

fn note(code: Code) {
    own_best = select(own_best, code, is_before(code, own_best));
}

// Returns whether this thread's best may still be the tile's.
fn settle_word(word: u32, may_be_best: bool) -> bool {
    let own = as_words(own_best)[word];
    if may_be_best {
        atomicMin(&best_words[word], own);
    }
    workgroupBarrier();
    return may_be_best & (atomicLoad(&best_words[word]) == own);
}

// Every thread must call this. It has a barrier.
fn post(rank: u32, tile: u32) {
    @if(VALUE_64) let may_be_best = settle_word(2u, true);
    @else let may_be_best = true;
    _ = settle_word(0u, settle_word(1u, may_be_best));
    if rank == 0u {
        let words = vec3(atomicLoad(&best_words[0]), atomicLoad(&best_words[1]), atomicLoad(&best_words[2]));
        tile_bests[tile] = as_code(vec4(words, 0u));
    }
}

fn beats(nth: u32, tile: u32) -> u32 {
    let rival = tile_bests[(tile + nth) % shortlist_job.tiles];
    return u32((nth < shortlist_job.tiles) & is_before(rival, tile_bests[tile]));
}

// Every thread must call this. It asks only so many tiles as take one round of loads.
fn is_beaten(rank: u32, tile: u32) -> bool {
    if shortlist_job.are_tried == 0u && select_job.wanted < shortlist_job.tiles {
        let better = beats(rank, tile) + beats(rank + THREADS, tile)
            + beats(rank + 2u * THREADS, tile) + beats(rank + 3u * THREADS, tile);
        if better != 0u {
            atomicAdd(&better_tiles, better);
        }
    }
    workgroupBarrier();
    return atomicLoad(&better_tiles) >= select_job.wanted;
}
