// Folds one tile with one workgroup. Each tile has a *slot* for its state.

import gpureduce::fold::state::State;
import gpureduce::fold::thread::fold_block;
import gpureduce::fold::workgroup::{Thread, Workgroup, fold_workgroup};

struct FoldJob {
    // The tile of workgroup (0, 0, 0). It is not zero when the tiles take several dispatches.
    first_tile: vec3u,
    iterations: u32,
    tiles: vec3u,
    first_slot: u32,
    // Whether this dispatch writes finished results: one for each tile, or the collector's one for all.
    finishes: u32,
    // How many slots all the dispatches of the reduction have together.
    slots: u32,
}

var<uniform> fold_job: FoldJob;

fn slot_of(tile: vec3u) -> u32 {
    return fold_job.first_slot + tile.x + fold_job.tiles.x * (tile.y + fold_job.tiles.y * tile.z);
}

// The tile that owns a slot. The slot must belong to this dispatch's chunk.
fn tile_in(slot: u32) -> vec3u {
    let nth = slot - fold_job.first_slot;
    let row = nth / fold_job.tiles.x;
    let layer = row / fold_job.tiles.y;
    return vec3(nth - row * fold_job.tiles.x, row - layer * fold_job.tiles.y, layer);
}

fn fold_own_block(tile: vec3u, thread_index: u32) -> State {
    walk::enter(tile);
    @if(COUNTED) if walk::is_past_end(tile) {
        return gpureduce::fold::state::empty_state();
    }
    return fold_block(tile, thread_index, fold_job.iterations);
}

// Every thread must call this. Thread 0 holds the result.
fn fold_tile(tile: vec3u, thread: Thread, workgroup: Workgroup) -> State {
    return fold_workgroup(fold_own_block(tile, thread.index), thread, workgroup);
}
