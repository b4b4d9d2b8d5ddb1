// Selects from a tile of one batch, as the package `tile` of scan/tiles.wesl. Places are found as in
// scan/striped.wesl. The items close ranks in workgroup memory, so that neighbouring threads write
// neighbouring words.

import gpureduce::choosing::items::{ITEM_WORDS, chosen_of, item_of, state_of, write_count, write_word};
import gpureduce::fold::state::State;
import gpureduce::scan::striped::{before_run, fold_run, in_run, spaced};
import gpureduce::scan::workgroup::scan_workgroup;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

struct Held { total: State }

var<workgroup> staged: array<gpureduce::choosing::items::Item, 4u * BATCH * THREADS>;

fn count_quad(nth: u32, quad: Quad) -> vec4<bool> {
    let chosen = chosen_of(quad);
    in_run[spaced(nth)] = state_of(chosen);
    return chosen;
}

// Returns the next place.
fn stage_item(place: u32, quad: Quad, k: u32, is_chosen: bool) -> u32 {
    if is_chosen {
        staged[place] = item_of(quad, k);
    }
    return place + u32(is_chosen);
}

fn stage_quad(nth: u32, quad: Quad, chosen: vec4<bool>) {
    var place = before_run[nth / BATCH][0] + in_run[spaced(nth)][0];
    place = stage_item(place, quad, 0u, chosen[0]);
    place = stage_item(place, quad, 1u, chosen[1]);
    place = stage_item(place, quad, 2u, chosen[2]);
    _ = stage_item(place, quad, 3u, chosen[3]);
}

fn take_up(tile: vec3u, rank: u32) -> Held {
    var batch = Batch();
    if walk::is_whole(tile) {
        batch = read_batch(tile, rank, 0u, 1u, true);
    } else {
        batch = read_batch(tile, rank, 0u, 1u, false);
    }
    let a = count_quad(rank, batch[0]);
    @if(BATCH_2) let b = count_quad(rank + THREADS, batch[1]);
    @if(BATCH_4) let c = count_quad(rank + 2u * THREADS, batch[2]);
    @if(BATCH_4) let d = count_quad(rank + 3u * THREADS, batch[3]);
    @if(BATCH_8) let e = count_quad(rank + 4u * THREADS, batch[4]);
    @if(BATCH_8) let f = count_quad(rank + 5u * THREADS, batch[5]);
    @if(BATCH_8) let g = count_quad(rank + 6u * THREADS, batch[6]);
    @if(BATCH_8) let h = count_quad(rank + 7u * THREADS, batch[7]);
    workgroupBarrier();
    let scanned = scan_workgroup(fold_run(rank), rank);
    before_run[rank] = scanned.before;
    workgroupBarrier();
    stage_quad(rank, batch[0], a);
    @if(BATCH_2) stage_quad(rank + THREADS, batch[1], b);
    @if(BATCH_4) {
        stage_quad(rank + 2u * THREADS, batch[2], c);
        stage_quad(rank + 3u * THREADS, batch[3], d);
    }
    @if(BATCH_8) {
        stage_quad(rank + 4u * THREADS, batch[4], e);
        stage_quad(rank + 5u * THREADS, batch[5], f);
        stage_quad(rank + 6u * THREADS, batch[6], g);
        stage_quad(rank + 7u * THREADS, batch[7], h);
    }
    return Held(scanned.total);
}

fn copy_word(nth: u32, first: u32, count: u32) {
    let item = nth / ITEM_WORDS;
    if item < count {
        write_word(first + item, nth % ITEM_WORDS, staged[item][nth % ITEM_WORDS]);
    }
}

fn write_tile(tile: vec3u, rank: u32, carry: State, held: Held) {
    let count = held.total[0];
    for (var nth = rank; nth < count * ITEM_WORDS; nth += 4u * THREADS) {
        copy_word(nth, carry[0], count);
        copy_word(nth + THREADS, carry[0], count);
        copy_word(nth + 2u * THREADS, carry[0], count);
        copy_word(nth + 3u * THREADS, carry[0], count);
    }
    write_count(tile, rank, carry[0] + count);
}
