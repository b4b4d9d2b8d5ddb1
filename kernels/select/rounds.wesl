// Finds the candidates for the best k, for a small k, in fewer dispatches than a radix selection takes.
//
// The FIRST_PASS writes each tile's best key. In the second pass, a tile gives up its elements best first,
// one in each *round*, until k elements are known to be better than its next. Only the k tiles with the best
// elements can give up any, so the other tiles are not read again.

import gpureduce::select::candidates::{append, candidates};
import gpureduce::quantiles::keys::top_job;
import gpureduce::quantiles::targets::{RadixKey, as_key, as_words, is_before, is_same};
import gpureduce::privatised::job::{table_job, tile_number};
import gpureduce::privatised::tiles::add_iteration;
import gpureduce::walks::batch::THREADS;

// A tile takes one round to test its best key from the first pass, one for each element that it gives up, and
// one for the first element that it keeps.
const ROUNDS: u32 = constants::MOST_WANTED + 2u;

var<storage, read_write> tile_bests: array<RadixKey>;

// For each round: the three words of its best key, and how many other tiles have a better key.
var<workgroup> round_words: array<atomic<u32>, 3u * ROUNDS>;
var<workgroup> round_rivals: array<atomic<u32>, ROUNDS>;

fn open(thread_index: u32) {
    for (var word = thread_index; word < 3u * ROUNDS; word += THREADS) {
        atomicStore(&round_words[word], 0xffffffffu);
        atomicStore(&round_rivals[word / 3u], 0u);
    }
    workgroupBarrier();
}

fn find_own_best(tile: vec3u, thread_index: u32) {
    binner::best_key = binner::NONE;
    for (var iteration = 0u; iteration < table_job.iterations; iteration++) {
        add_iteration(tile, thread_index, iteration);
    }
}

// The least of one word, among the threads whose key has been the least so far.
fn least_word(round: u32, word: u32, is_least: ptr<function, bool>) -> u32 {
    let own = as_words(binner::best_key)[word];
    if *is_least {
        atomicMin(&round_words[3u * round + word], own);
    }
    workgroupBarrier();
    let least = atomicLoad(&round_words[3u * round + word]);
    *is_least &= least == own;
    return least;
}

// The best of the threads' best keys. Every thread must call this.
fn best_of_workgroup(round: u32) -> RadixKey {
    var is_least = true;
    var words = vec4u();
    @if(VALUE_64) words.z = least_word(round, 2u, &is_least);
    words.y = least_word(round, 1u, &is_least);
    words.x = least_word(round, 0u, &is_least);
    return as_key(words);
}

// Whether fewer than k elements are known to beat this key, among the `taken` elements that this tile has
// given up and the best of each other tile. Every thread must call this.
fn may_be_wanted(key: RadixKey, taken: u32, own_tile: u32, round: u32, thread_index: u32) -> bool {
    var rivals = select(0u, top_job.wanted, is_same(key, binner::NONE));
    for (var tile = thread_index; tile < table_job.tiles; tile += THREADS) {
        rivals += u32(is_before(tile_bests[tile], key) & (tile != own_tile));
    }
    if rivals != 0u {
        atomicAdd(&round_rivals[round], rivals);
    }
    return workgroupUniformLoad(&round_rivals[round]) + taken < top_job.wanted;
}

fn give_up_best(tile: vec3u, thread_index: u32) {
    let number = tile_number(tile);
    var goes_on = may_be_wanted(tile_bests[number], 0u, number, 0u, thread_index);
    var must_look = true;
    for (var taken = 0u; goes_on; taken++) {
        if must_look {
            find_own_best(tile, thread_index);
        }
        let best = best_of_workgroup(taken);
        goes_on = may_be_wanted(best, taken, number, taken + 1u, thread_index);
        must_look = goes_on & is_same(best, binner::best_key);
        if must_look {
            append(binner::best_value, best.x);
            binner::least_key = best;
            binner::least_key.x++;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = table_job.first_tile + workgroup;
    walk::enter(tile);
    open(thread_index);
    @if(FIRST_PASS) {
        find_own_best(tile, thread_index);
        let best = best_of_workgroup(0u);
        if thread_index == 0u {
            tile_bests[tile_number(tile)] = best;
            atomicStore(&candidates.count, 0u);
        }
    }
    @else give_up_best(tile, thread_index);
}
