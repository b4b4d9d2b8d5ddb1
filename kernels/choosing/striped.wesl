// Selects from a tile of one batch, as the package `tile` of scan/tiles.wesl. Places are found as in
// scan/striped.wesl. A *stripe* is one quad of each thread. The items of a few stripes at a time close
// ranks in workgroup memory, so that neighbouring threads write neighbouring words.

import gpureduce::choosing::items::{ITEM_WORDS, Item, chosen_of, item_of, item_words, items_job, state_of, write_count, write_word};
import gpureduce::fold::state::State;
import gpureduce::scan::striped::{before_run, fold_run, in_run, spaced};
import gpureduce::scan::workgroup::scan_workgroup;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::{CHANNELS, Quad};

const STAGED_STRIPES: u32 = constants::STAGED_STRIPES;

alias Items = array<Item, 4>;

struct Held {
    total: State,
    // A bit for each selected element, four for each stripe.
    marks: u32,
    quads: array<Items, BATCH>,
}

fn items_of(quad: Quad) -> Items {
    return Items(item_of(quad, 0u), item_of(quad, 1u), item_of(quad, 2u), item_of(quad, 3u));
}

fn hold_quad(held: ptr<function, Held>, stripe: u32, rank: u32, quad: Quad) {
    let marks = dot(vec4u(chosen_of(quad)), vec4(1u, 2u, 4u, 8u));
    var count = State();
    count[0] = countOneBits(marks);
    in_run[spaced(stripe * THREADS + rank)] = count;
    (*held).marks |= marks << (4u * stripe);
    (*held).quads[stripe] = items_of(quad);
}

fn hold_batch(batch: Batch, rank: u32) -> Held {
    var held = Held();
    hold_quad(&held, 0u, rank, batch[0]);
    @if(BATCH_2) hold_quad(&held, 1u, rank, batch[1]);
    @if(BATCH_4) {
        hold_quad(&held, 2u, rank, batch[2]);
        hold_quad(&held, 3u, rank, batch[3]);
    }
    @if(BATCH_8) {
        hold_quad(&held, 4u, rank, batch[4]);
        hold_quad(&held, 5u, rank, batch[5]);
        hold_quad(&held, 6u, rank, batch[6]);
        hold_quad(&held, 7u, rank, batch[7]);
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

// For four stripes, how many items of its run come before this thread's quad: a byte for each.
fn places_in_runs(first_stripe: u32, rank: u32) -> u32 {
    let quads = (first_stripe + vec4(0u, 1u, 2u, 3u)) % BATCH * THREADS + rank;
    return in_run[spaced(quads.x)][0] | (in_run[spaced(quads.y)][0] << 8u)
        | (in_run[spaced(quads.z)][0] << 16u) | (in_run[spaced(quads.w)][0] << 24u);
}

// The items of the tile that come before a stripe.
fn stripe_start(stripe: u32, total: u32) -> u32 {
    return select(total, before_run[stripe % BATCH * THREADS / BATCH][0], stripe < BATCH);
}

// Once each thread knows its places, `in_run` is free to stage words in. More workgroup memory would
// let fewer workgroups run at once.
fn stage_word(place: u32, word: u32, item: Item) {
    let at = place * ITEM_WORDS + word;
    @if(DIRECT) write_word(place, word, item[word]);
    @else in_run[at / CHANNELS][at % CHANNELS] = item[word];
}

// Returns the next place.
fn stage_item(place: u32, item: Item, mark: u32) -> u32 {
    var next = place;
    if mark != 0u {
        stage_word(place, 0u, item);
        @if(CHANNELS_2 || VALUE_64) for (var word = 1u; word < ITEM_WORDS; word++) {
            stage_word(place, word, item);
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

// Writes those of the staged items, the first of which has this place, that go to the bound part.
fn copy_staged(first: u32, count: u32, rank: u32) {
    let bound = vec2(items_job.first, items_job.first + items_job.length);
    let span = (clamp(bound, vec2(first), vec2(first + count)) - first) * ITEM_WORDS;
    let origin = (first - items_job.first) * ITEM_WORDS;
    for (var at = span.x + rank; at < span.y; at += 4u * THREADS) {
        copy_word(at, span.y, origin);
        copy_word(at + THREADS, span.y, origin);
        copy_word(at + 2u * THREADS, span.y, origin);
        copy_word(at + 3u * THREADS, span.y, origin);
    }
}

var<private> own_tile: vec3u;

fn write_stripe(stripe: u32, held: Held, in_runs: u32, rank: u32, carry: u32) {
    @if(EACH) let items = items_of(walk::read_quad(own_tile, stripe * THREADS + rank, walk::is_whole(own_tile)));
    @else let items = held.quads[stripe];
    let marks = held.marks >> (4u * stripe);
    @if(DIRECT) let start = 0u - carry;
    @else let start = stripe_start(stripe - stripe % STAGED_STRIPES, held.total[0]);
    var place = before_run[(stripe * THREADS + rank) / BATCH][0] + ((in_runs >> (stripe % 4u * 8u)) & 0xffu) - start;
    @if(!DIRECT) if stripe % STAGED_STRIPES == 0u {
        workgroupBarrier();
    }
    place = stage_item(place, items[0], marks & 1u);
    place = stage_item(place, items[1], marks & 2u);
    place = stage_item(place, items[2], marks & 4u);
    _ = stage_item(place, items[3], marks & 8u);
    @if(!DIRECT) if (stripe + 1u) % STAGED_STRIPES == 0u {
        workgroupBarrier();
        copy_staged(carry + start, stripe_start(stripe + 1u, held.total[0]) - start, rank);
    }
}

fn reread(batch: Batch) -> array<Items, BATCH> {
    @if(BATCH_8) return array(items_of(batch[0]), items_of(batch[1]), items_of(batch[2]), items_of(batch[3]), items_of(batch[4]), items_of(batch[5]), items_of(batch[6]), items_of(batch[7]));
    @else return array(items_of(batch[0]), items_of(batch[1]), items_of(batch[2]), items_of(batch[3]));
}

fn write_tile(tile: vec3u, rank: u32, carry: State, held0: Held) {
    var held = held0;
    own_tile = tile;
    @if(REREAD) if walk::is_whole(tile) {
        held.quads = reread(read_batch(tile, rank, 0u, 1u, true));
    } else {
        held.quads = reread(read_batch(tile, rank, 0u, 1u, false));
    }
    let early = places_in_runs(0u, rank);
    @if(BATCH_8) let late = places_in_runs(4u, rank);
    write_stripe(0u, held, early, rank, carry[0]);
    @if(BATCH_2) write_stripe(1u, held, early, rank, carry[0]);
    @if(BATCH_4) {
        write_stripe(2u, held, early, rank, carry[0]);
        write_stripe(3u, held, early, rank, carry[0]);
    }
    @if(BATCH_8) {
        write_stripe(4u, held, late, rank, carry[0]);
        write_stripe(5u, held, late, rank, carry[0]);
        write_stripe(6u, held, late, rank, carry[0]);
        write_stripe(7u, held, late, rank, carry[0]);
    }
    write_count(tile, rank, carry[0] + held.total[0]);
}
