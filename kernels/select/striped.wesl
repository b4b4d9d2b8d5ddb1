// Selects from a tile of one batch, as the package `tile` of scan/tiles.wesl. A *stripe* is one quad of each
// thread. The quads' counts are scanned as in scan/striped.wesl, where each thread adds up a *run* of
// consecutive counts.
//
// While a thread waits to learn where its items go, it holds only a bit for each element, and then reads the
// elements again from the cache. With STAGED, the items of a few stripes at a time are packed together in
// workgroup memory, so that neighbouring threads write neighbouring words.

import gpureduce::select::items::{
    ITEM_WORDS, Item, item_of, item_words, items_job, marks_of, state_of, write_count, write_item,
};
import gpureduce::fold::state::State;
import gpureduce::scan::span::{Span, before_run};
import gpureduce::scan::striped::{fold_run, in_run, spaced};
import gpureduce::scan::workgroup::scan_workgroup;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::{CHANNELS, Quad};

const STAGED_STRIPES: u32 = constants::STAGED_STRIPES;

// The marks of each stripe take four bits.
struct LoadedTile { total: State, marks: u32 }

fn count_quad(stripe: u32, thread_index: u32, quad: Quad) -> u32 {
    let marks = marks_of(quad);
    in_run[spaced(stripe * THREADS + thread_index)] = state_of(marks);
    return marks << (4u * stripe);
}

fn count_batch(batch: Batch, thread_index: u32) -> u32 {
    var marks = count_quad(0u, thread_index, batch[0]);
    @if(BATCH_2) marks |= count_quad(1u, thread_index, batch[1]);
    @if(BATCH_4) marks |= count_quad(2u, thread_index, batch[2]) | count_quad(3u, thread_index, batch[3]);
    @if(BATCH_8) marks |= count_quad(4u, thread_index, batch[4]) | count_quad(5u, thread_index, batch[5]);
    @if(BATCH_8) marks |= count_quad(6u, thread_index, batch[6]) | count_quad(7u, thread_index, batch[7]);
    return marks;
}

fn load_tile(tile: vec3u, thread_index: u32) -> LoadedTile {
    var marks = 0u;
    if walk::is_whole(tile) {
        marks = count_batch(read_batch(tile, thread_index, 0u, 1u, true), thread_index);
    } else {
        marks = count_batch(read_batch(tile, thread_index, 0u, 1u, false), thread_index);
    }
    workgroupBarrier();
    let scanned = scan_workgroup(fold_run(thread_index), thread_index);
    before_run[thread_index] = scanned.before;
    return LoadedTile(scanned.total, marks);
}

// For four stripes, how many items of its run come before this thread's quad: a byte for each.
fn places_in_runs(first_stripe: u32, thread_index: u32) -> u32 {
    let quads = (first_stripe + vec4(0u, 1u, 2u, 3u)) % BATCH * THREADS + thread_index;
    return in_run[spaced(quads.x)][0] | (in_run[spaced(quads.y)][0] << 8u)
        | (in_run[spaced(quads.z)][0] << 16u) | (in_run[spaced(quads.w)][0] << 24u);
}

// The items of the tile that come before a stripe.
fn stripe_start(stripe: u32, loaded: LoadedTile) -> u32 {
    return select(loaded.total[0], before_run[stripe % BATCH * THREADS / BATCH][0], stripe < BATCH);
}

// Once each thread knows its places, `in_run` is free to stage words in. More workgroup memory would
// let fewer workgroups run at once.
fn stage_word(at: u32, bits: u32) {
    in_run[at / CHANNELS][at % CHANNELS] = bits;
}

// Returns the next place. A staged item has at most two words.
fn put_item(place: u32, item: Item, mark: u32) -> u32 {
    var next = place;
    if mark != 0u {
        @if(STAGED) stage_word(place * ITEM_WORDS, item[0]);
        @else write_item(place, item);
        @if(STAGED) if ITEM_WORDS > 1u {
            stage_word(place * ITEM_WORDS + 1u, item[ITEM_WORDS - 1u]);
        }
        next++;
    }
    return next;
}

fn copy_word(at: u32, end: u32, origin: u32) {
    if at < end {
        item_words[origin + at] = in_run[at / CHANNELS][at % CHANNELS];
    }
}

// Writes the staged items that fall in the bound part of the result. `first` is the place of the first staged
// item.
fn copy_staged(first: u32, count: u32, thread_index: u32) {
    let bound = vec2(items_job.first, items_job.first + items_job.length);
    let span = (clamp(bound, vec2(first), vec2(first + count)) - first) * ITEM_WORDS;
    let origin = (first - items_job.first) * ITEM_WORDS;
    for (var at = span.x + thread_index; at < span.y; at += 4u * THREADS) {
        copy_word(at, span.y, origin);
        copy_word(at + THREADS, span.y, origin);
        copy_word(at + 2u * THREADS, span.y, origin);
        copy_word(at + 3u * THREADS, span.y, origin);
    }
}

fn write_stripe(stripe: u32, in_runs: u32, tile: vec3u, thread_index: u32, carry: u32, loaded: LoadedTile) {
    let nth = stripe * THREADS + thread_index;
    let quad = walk::read_quad(tile, nth, walk::is_whole(tile));
    let marks = loaded.marks >> (4u * stripe);
    var place = before_run[nth / BATCH][0] + ((in_runs >> (stripe % 4u * 8u)) & 0xffu);
    @if(STAGED) let start = stripe_start(stripe - stripe % STAGED_STRIPES, loaded);
    @if(STAGED) place -= start;
    @else place += carry;
    @if(STAGED) if stripe % STAGED_STRIPES == 0u {
        workgroupBarrier();
    }
    place = put_item(place, item_of(quad, 0u), marks & 1u);
    place = put_item(place, item_of(quad, 1u), marks & 2u);
    place = put_item(place, item_of(quad, 2u), marks & 4u);
    _ = put_item(place, item_of(quad, 3u), marks & 8u);
    @if(STAGED) if (stripe + 1u) % STAGED_STRIPES == 0u {
        workgroupBarrier();
        copy_staged(carry + start, stripe_start(stripe + 1u, loaded) - start, thread_index);
    }
}

fn write_tile(tile: vec3u, thread_index: u32, span: Span, loaded: LoadedTile) {
    let carry = span.start;
    let early = places_in_runs(0u, thread_index);
    @if(BATCH_8) let late = places_in_runs(4u, thread_index);
    write_stripe(0u, early, tile, thread_index, carry[0], loaded);
    @if(BATCH_2) write_stripe(1u, early, tile, thread_index, carry[0], loaded);
    @if(BATCH_4) {
        write_stripe(2u, early, tile, thread_index, carry[0], loaded);
        write_stripe(3u, early, tile, thread_index, carry[0], loaded);
    }
    @if(BATCH_8) {
        write_stripe(4u, late, tile, thread_index, carry[0], loaded);
        write_stripe(5u, late, tile, thread_index, carry[0], loaded);
        write_stripe(6u, late, tile, thread_index, carry[0], loaded);
        write_stripe(7u, late, tile, thread_index, carry[0], loaded);
    }
    write_count(tile, thread_index, carry[0] + loaded.total[0]);
}
