// Selects from a tile of one batch, as the package `tile` of scan/tiles.wesl. Places are found as in
// scan/striped.wesl. A *stripe* is one quad of each thread. The items of a few stripes at a time close
// ranks in workgroup memory, so that neighbouring threads write neighbouring words.

import gpureduce::choosing::items::{ITEM_WORDS, Item, chosen_of, item_of, state_of, write_count, write_word};
import gpureduce::fold::state::State;
import gpureduce::scan::striped::{before_run, fold_run, in_run, spaced};
import gpureduce::scan::workgroup::scan_workgroup;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::{CHANNELS, Quad};

const STAGED_STRIPES: u32 = constants::STAGED_STRIPES;

struct Items {
    four: array<Item, 4>,
    // A bit for each that is selected. Above those, once it is known, the place of the first.
    marks: u32,
}

struct Held { total: State, quads: array<Items, BATCH> }

fn items_of(nth: u32, quad: Quad) -> Items {
    let chosen = chosen_of(quad);
    in_run[spaced(nth)] = state_of(chosen);
    let four = array(item_of(quad, 0u), item_of(quad, 1u), item_of(quad, 2u), item_of(quad, 3u));
    return Items(four, dot(vec4u(chosen), vec4(1u, 2u, 4u, 8u)));
}

fn hold_batch(batch: Batch, rank: u32) -> Held {
    var held = Held();
    held.quads[0] = items_of(rank, batch[0]);
    @if(BATCH_2) held.quads[1] = items_of(rank + THREADS, batch[1]);
    @if(BATCH_4) {
        held.quads[2] = items_of(rank + 2u * THREADS, batch[2]);
        held.quads[3] = items_of(rank + 3u * THREADS, batch[3]);
    }
    @if(BATCH_8) {
        held.quads[4] = items_of(rank + 4u * THREADS, batch[4]);
        held.quads[5] = items_of(rank + 5u * THREADS, batch[5]);
        held.quads[6] = items_of(rank + 6u * THREADS, batch[6]);
        held.quads[7] = items_of(rank + 7u * THREADS, batch[7]);
    }
    return held;
}

fn take_up(tile: vec3u, rank: u32) -> Held {
    var held = Held();
    if walk::is_whole(tile) {
        held = hold_batch(read_batch(tile, rank, 0u, 1u, true), rank);
    } else {
        held = hold_batch(read_batch(tile, rank, 0u, 1u, false), rank);
    }
    workgroupBarrier();
    let scanned = scan_workgroup(fold_run(rank), rank);
    before_run[rank] = scanned.before;
    held.total = scanned.total;
    return held;
}

// The items of the tile that come before a quad.
fn place_of(quad: u32) -> u32 {
    return before_run[quad / BATCH][0] + in_run[spaced(quad)][0];
}

fn placed(items: Items, stripe: u32, rank: u32) -> Items {
    return Items(items.four, items.marks | (place_of(stripe * THREADS + rank) << 4u));
}

fn stripe_start(stripe: u32, total: u32) -> u32 {
    return select(total, before_run[stripe % BATCH * THREADS / BATCH][0], stripe < BATCH);
}

// Once each thread knows its places, `in_run` is free to stage words in. More workgroup memory would
// let fewer workgroups run at once.
fn stage_word(place: u32, word: u32, item: Item) {
    if word < ITEM_WORDS {
        let at = place * ITEM_WORDS + word;
        @if(DIRECT) write_word(place, word, item[word % ITEM_WORDS]);
        @else in_run[at / CHANNELS][at % CHANNELS] = item[word % ITEM_WORDS];
    }
}

// Returns the next place.
fn stage_item(place: u32, item: Item, mark: u32) -> u32 {
    if mark != 0u {
        stage_word(place, 0u, item);
        @if(CHANNELS_2 || VALUE_64) for (var word = 1u; word < ITEM_WORDS; word++) {
            stage_word(place, word, item);
        }
    }
    return place + u32(mark != 0u);
}

fn copy_word(at: u32, first: u32, count: u32) {
    if at < count * ITEM_WORDS {
        write_word(first + at / ITEM_WORDS, at % ITEM_WORDS, in_run[at / CHANNELS][at % CHANNELS]);
    }
}

fn write_stripe(stripe: u32, items: Items, rank: u32, carry: u32, total: u32) {
    @if(DIRECT) let start = 0u - carry;
    @else let start = stripe_start(stripe - stripe % STAGED_STRIPES, total);
    @if(!DIRECT) if stripe % STAGED_STRIPES == 0u {
        workgroupBarrier();
    }
    var place = stage_item((items.marks >> 4u) - start, items.four[0], items.marks & 1u);
    place = stage_item(place, items.four[1], items.marks & 2u);
    place = stage_item(place, items.four[2], items.marks & 4u);
    _ = stage_item(place, items.four[3], items.marks & 8u);
    @if(!DIRECT) if (stripe + 1u) % STAGED_STRIPES == 0u {
        let count = stripe_start(stripe + 1u, total) - start;
        workgroupBarrier();
        for (var at = rank; at < count * ITEM_WORDS; at += 4u * THREADS) {
            copy_word(at, carry + start, count);
            copy_word(at + THREADS, carry + start, count);
            copy_word(at + 2u * THREADS, carry + start, count);
            copy_word(at + 3u * THREADS, carry + start, count);
        }
    }
}

fn write_tile(tile: vec3u, rank: u32, carry: State, held: Held) {
    let total = held.total[0];
    let a = placed(held.quads[0], 0u, rank);
    @if(BATCH_2) let b = placed(held.quads[1], 1u, rank);
    @if(BATCH_4) let c = placed(held.quads[2], 2u, rank);
    @if(BATCH_4) let d = placed(held.quads[3], 3u, rank);
    @if(BATCH_8) let e = placed(held.quads[4], 4u, rank);
    @if(BATCH_8) let f = placed(held.quads[5], 5u, rank);
    @if(BATCH_8) let g = placed(held.quads[6], 6u, rank);
    @if(BATCH_8) let h = placed(held.quads[7], 7u, rank);
    write_stripe(0u, a, rank, carry[0], total);
    @if(BATCH_2) write_stripe(1u, b, rank, carry[0], total);
    @if(BATCH_4) {
        write_stripe(2u, c, rank, carry[0], total);
        write_stripe(3u, d, rank, carry[0], total);
    }
    @if(BATCH_8) {
        write_stripe(4u, e, rank, carry[0], total);
        write_stripe(5u, f, rank, carry[0], total);
        write_stripe(6u, g, rank, carry[0], total);
        write_stripe(7u, h, rank, carry[0], total);
    }
    write_count(tile, rank, carry[0] + total);
}
