// Folds each element of the source into a result over the last runs. Nothing is ever subtracted.
//
// Runs are cut into *periods* as long as the window, so a window is the end of one period and the
// start of the next. A period is cut into *blocks* of RADIX runs, those into blocks of blocks, and so on.
// Each level has a *row* of states for each of its blocks, and one for a *prefix*: the total of the
// finished blocks within the present block of the level above. At level 0 a block is one run.
//
// A finished block's row holds its total. When that block's parent comes round again, the row is
// rewritten with all of the window that lies outside the parent's new prefix. So a run takes two
// combinations, every RADIX-th run rewrites RADIX rows, and no float sum is a long chain.

import gpureduce::fold::lift::lift_nth;
import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::outputs::slots::write_results;
import gpureduce::reduce::rows::{cell_of, ring_job};
import gpureduce::walks::quad::Quad;

const RADIX_BITS = 4u;
const RADIX = 1u << RADIX_BITS;

// How many runs there have been. reduce/count_run.wesl counts this one afterwards.
var<storage, read> runs: u32;

// The prefixes have the first rows, by their level.
fn row_of(level: u32, block: u32) -> u32 {
    return ring_job.first_rows[level].x + block;
}

fn starts_block(run: u32, level: u32) -> bool {
    return (run & ((1u << (RADIX_BITS * level)) - 1u)) == 0u;
}

// Rewrites the rows of the blocks within each block that starts with this run, from the top level down.
fn open_blocks(slot: u32, run: u32) {
    for (var above = ring_job.levels; above > 0u; above--) {
        if starts_block(run, above) {
            let level = above - 1u;
            let first = run >> (RADIX_BITS * level);
            var outside = empty_state();
            if above < ring_job.levels {
                outside = ring_words::read(cell_of(slot, row_of(above, first / RADIX)));
                if first / RADIX % RADIX != 0u {
                    outside = combine_states(outside, ring_words::read(cell_of(slot, above)));
                }
            }
            var later = empty_state();
            for (var row = min(row_of(level, first + RADIX), row_of(above, 0u)); row > row_of(level, first); row--) {
                let cell = cell_of(slot, row - 1u);
                let total = ring_words::read(cell);
                ring_words::write(cell, combine_states(later, outside));
                // The first period has none before it.
                if runs >= ring_job.window {
                    later = combine_states(total, later);
                }
            }
        }
    }
}

// Notes the total of each block that ends with this run.
fn close_blocks(slot: u32, run: u32) {
    var total = ring_words::read(cell_of(slot, 0u));
    for (var level = 1u; level < ring_job.levels && (starts_block(run + 1u, level) || run + 1u == ring_job.window); level++) {
        let block = run >> (RADIX_BITS * level);
        ring_words::write(cell_of(slot, row_of(level, block)), total);
        if block % RADIX != 0u {
            total = combine_states(ring_words::read(cell_of(slot, level)), total);
        }
        ring_words::write(cell_of(slot, level), total);
    }
}

struct Kept { outside: State, prefix: State }

fn kept_at(slot: u32, run: u32) -> Kept {
    return Kept(ring_words::read(cell_of(slot, row_of(0u, run))), ring_words::read(cell_of(slot, 0u)));
}

fn accumulate(quad: Quad, k: u32, slot: u32, run: u32, kept: Kept) {
    if quad.inside[k] {
        let lifted = lift_nth(quad, k);
        var prefix = lifted;
        if run % RADIX != 0u {
            prefix = combine_states(kept.prefix, lifted);
        }
        ring_words::write(cell_of(slot, row_of(0u, run)), lifted);
        ring_words::write(cell_of(slot, 0u), prefix);
        write_results(ring_job.first_result + slot, combine_states(kept.outside, prefix));
    }
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = ring_job.first_tile + workgroup;
    let line = select(0u, tile.y, ring_job.lines > 1u);
    walk::enter(tile);
    gpureduce::position::index_high = 0u;
    var quad = walk::read_quad(tile, thread_index, false);
    let slots = ring_job.origin + quad.index * ring_job.lines + line;
    quad.inside &= slots - ring_job.first_slot < vec4(ring_job.slots);
    quad.index = vec4(runs);
    let inside = quad.inside;
    let run = runs % ring_job.window;
    if run % RADIX == 0u {
        for (var k = 0u; k < 4u; k++) {
            if inside[k] {
                open_blocks(slots[k], run);
            }
        }
    }
    // A load would wait for any store before it, so all come first.
    let kept = array(kept_at(slots.x, run), kept_at(slots.y, run), kept_at(slots.z, run), kept_at(slots.w, run));
    accumulate(quad, 0u, slots.x, run, kept[0]);
    accumulate(quad, 1u, slots.y, run, kept[1]);
    accumulate(quad, 2u, slots.z, run, kept[2]);
    accumulate(quad, 3u, slots.w, run, kept[3]);
    if run % RADIX == RADIX - 1u || run + 1u == ring_job.window {
        for (var k = 0u; k < 4u; k++) {
            if inside[k] {
                close_blocks(slots[k], run);
            }
        }
    }
}
