// Counts digits ahead of scatter.wesl.
//
// With SINGLE_PASS it runs once, and adds up the digits of all passes for the whole array.
// Otherwise it runs before each pass, and leaves a row for each digit with a count for each tile.

import gpureduce::grid::workgroup_number;
import gpureduce::sort::job::{DIGITS, Keys, PASSES, THREADS, TILE, digits_of, load_keys, sort_job, striped};
import gpureduce::sort::look_back::{clear_tile_state, sort_state};

@if(SINGLE_PASS) const ROWS = PASSES;
@else const ROWS = 1u;

var<workgroup> counts: array<atomic<u32>, ROWS * DIGITS>;

fn count_row(keys: Keys, inside: vec4<bool>, row: u32) {
    if row < ROWS {
        let cells = row * DIGITS + digits_of(keys, sort_job.pass_number + row);
        if inside.x { atomicAdd(&counts[cells.x], 1u); }
        if inside.y { atomicAdd(&counts[cells.y], 1u); }
        if inside.z { atomicAdd(&counts[cells.z], 1u); }
        if inside.w { atomicAdd(&counts[cells.w], 1u); }
    }
}

fn count_keys(keys: Keys, inside: vec4<bool>) {
    count_row(keys, inside, 0u);
    @if(SINGLE_PASS) {
        count_row(keys, inside, 1u);
        count_row(keys, inside, 2u);
        count_row(keys, inside, 3u);
        for (var row = 4u; row < ROWS; row++) {
            count_row(keys, inside, row);
        }
    }
}

// All loads come first, so that they are in flight together.
fn count_tile(first: u32, end: u32, thread_index: u32) {
    let at = array(first + striped(0u, thread_index), first + striped(1u, thread_index), first + striped(2u, thread_index), first + striped(3u, thread_index));
    let last = vec4(end - 1u);
    let a = load_keys(min(at[0], last));
    @if(BATCH_2) let b = load_keys(min(at[1], last));
    @if(BATCH_3) let c = load_keys(min(at[2], last));
    @if(BATCH_4) let d = load_keys(min(at[3], last));
    count_keys(a, at[0] <= last);
    @if(BATCH_2) count_keys(b, at[1] <= last);
    @if(BATCH_3) count_keys(c, at[2] <= last);
    @if(BATCH_4) count_keys(d, at[3] <= last);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let first_tile = workgroup_number(id) * sort_job.tiles_each;
    let end = length::value();
    for (var cell = thread_index; cell < ROWS * DIGITS; cell += THREADS) {
        atomicStore(&counts[cell], 0u);
    }
    workgroupBarrier();
    for (var tile = first_tile; (tile < first_tile + sort_job.tiles_each) & (tile * TILE < end); tile++) {
        count_tile(tile * TILE, end, thread_index);
        @if(SINGLE_PASS) clear_tile_state(0u, tile, thread_index);
    }
    workgroupBarrier();
    for (var cell = thread_index; cell < ROWS * DIGITS; cell += THREADS) {
        let count = atomicLoad(&counts[cell]);
        @if(SINGLE_PASS) if count != 0u {
            atomicAdd(&sort_state[cell], count);
        }
        @else if first_tile < sort_job.tiles {
            atomicStore(&sort_state[cell * sort_job.tiles + first_tile], count);
        }
    }
}
