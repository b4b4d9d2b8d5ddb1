// Tells a tile how many keys of each digit the tiles before it have, within one dispatch (Onesweep).
//
// A tile posts a *tile state* for each digit: first its own count, then the count of all tiles up to its end.
// Nothing promises that other workgroups run meanwhile, so patience is bounded. After that a workgroup counts
// the late tile itself.

import gpureduce::sort::job::{BATCH, DIGITS, PASSES, TILE, digits_of, load_keys, sort_job, striped};

// With SINGLE_PASS: each pass's count of each digit, then two sets of tile states, which the passes
// take in turns. Otherwise, where each tile's keys of each digit go.
var<storage, read_write> sort_state: array<atomic<u32>>;

// A tile state has one of these flags and a count, or is still zero.
const OWN_COUNT = 0x40000000u;
const RUNNING_COUNT = 0x80000000u;
const COUNT_BITS = OWN_COUNT - 1u;

// The number of the last tile that some thread has given up on, plus 1.
var<workgroup> late_end: atomic<u32>;
var<workgroup> late_counts: array<atomic<u32>, DIGITS>;

fn state_of(pass_number: u32, tile: u32, digit: u32) -> u32 {
    return (PASSES + pass_number % 2u * sort_job.tiles + tile) * DIGITS + digit;
}

fn clear_tile_state(pass_number: u32, tile: u32, digit: u32) {
    if digit < DIGITS {
        atomicStore(&sort_state[state_of(pass_number, tile, digit)], 0u);
    }
}

// A barrier must come between this and `look_back`.
fn post_own_count(tile: u32, digit: u32, count: u32) {
    atomicStore(&sort_state[state_of(sort_job.pass_number, tile, digit)], OWN_COUNT | count);
    clear_tile_state(sort_job.pass_number + 1u, tile, digit);
    atomicStore(&late_end, 0u);
}

// How far back a thread has looked: `count` adds up the tiles from the number `tiles_left` to just before its
// own.
struct Search { tiles_left: u32, count: u32, is_stuck: bool }

fn state_before(tiles_left: u32, back: u32, digit: u32) -> u32 {
    return atomicLoad(&sort_state[state_of(sort_job.pass_number, max(tiles_left, back) - back, digit)]);
}

fn passed(search: Search, state: u32) -> Search {
    let goes_on = !search.is_stuck & (search.tiles_left != 0u) & (state != 0u);
    let tiles_left = select(search.tiles_left - 1u, 0u, state >= RUNNING_COUNT);
    return Search(select(search.tiles_left, tiles_left, goes_on), search.count + select(0u, state & COUNT_BITS, goes_on), !goes_on);
}

// Looks at four tiles at once, since each load takes long.
fn look_further(search: Search, digit: u32) -> Search {
    let a = state_before(search.tiles_left, 1u, digit);
    let b = state_before(search.tiles_left, 2u, digit);
    let c = state_before(search.tiles_left, 3u, digit);
    let d = state_before(search.tiles_left, 4u, digit);
    return passed(passed(passed(passed(Search(search.tiles_left, search.count, false), a), b), c), d);
}

// It checks no bounds: only the last tile can be short, and no tile waits for the last.
fn count_late_tile(tile: u32, thread_index: u32) {
    if thread_index < DIGITS {
        atomicStore(&late_counts[thread_index], 0u);
        atomicStore(&late_end, 0u);
    }
    workgroupBarrier();
    for (var nth = 0u; nth < BATCH; nth++) {
        let digits = digits_of(load_keys(tile * TILE + striped(nth, thread_index)), sort_job.pass_number);
        atomicAdd(&late_counts[digits.x], 1u);
        atomicAdd(&late_counts[digits.y], 1u);
        atomicAdd(&late_counts[digits.z], 1u);
        atomicAdd(&late_counts[digits.w], 1u);
    }
    workgroupBarrier();
}

// Every thread must call this. Each of the first DIGITS threads gets the count of its digit in all earlier
// tiles.
fn look_back(tile: u32, thread_index: u32, own_count: u32) -> u32 {
    var search = Search(select(0u, tile, thread_index < DIGITS), 0u, false);
    var retries = 0u;
    loop {
        // The test is at the head, since Mesa 22 loses values that threads set just before a `break`.
        search.is_stuck = false;
        while (search.tiles_left != 0u) & (!search.is_stuck | (retries < sort_job.patience)) {
            search = look_further(search, thread_index);
            retries += u32(search.is_stuck);
        }
        if search.tiles_left != 0u {
            atomicMax(&late_end, search.tiles_left);
        } else if thread_index < DIGITS {
            atomicStore(&sort_state[state_of(sort_job.pass_number, tile, thread_index)], RUNNING_COUNT | (search.count + own_count));
        }
        let late = workgroupUniformLoad(&late_end);
        if late == 0u {
            break;
        }
        count_late_tile(late - 1u, thread_index);
        if search.tiles_left == late {
            search = Search(late - 1u, search.count + atomicLoad(&late_counts[thread_index]), false);
        }
    }
    return search.count;
}
