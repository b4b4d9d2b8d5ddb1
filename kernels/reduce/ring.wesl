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

// A thread takes its four slots together, so that their loads overlap.
alias Four = array<State, 4>;

var<private> slots: vec4u;
var<private> inside: vec4<bool>;

fn read_row(row: u32) -> Four {
    return Four(
        ring_words::read(cell_of(slots.x, row)), ring_words::read(cell_of(slots.y, row)),
        ring_words::read(cell_of(slots.z, row)), ring_words::read(cell_of(slots.w, row)),
    );
}

// On an H200, writing a word while a read of it is pending is nine times slower. So use what was read from a
// row before you write the row.
fn write_row(row: u32, states: Four) {
    if inside.x { ring_words::write(cell_of(slots.x, row), states[0]); }
    if inside.y { ring_words::write(cell_of(slots.y, row), states[1]); }
    if inside.z { ring_words::write(cell_of(slots.z, row), states[2]); }
    if inside.w { ring_words::write(cell_of(slots.w, row), states[3]); }
}

fn combined(a: Four, b: Four) -> Four {
    return Four(combine_states(a[0], b[0]), combine_states(a[1], b[1]), combine_states(a[2], b[2]), combine_states(a[3], b[3]));
}

// Rewrites the rows of the blocks within each block that starts with this run, from the top level down.
fn open_blocks(run: u32) {
    let empty = Four(empty_state(), empty_state(), empty_state(), empty_state());
    for (var above = ring_job.levels; above > 0u; above--) {
        if starts_block(run, above) {
            let level = above - 1u;
            let first = run >> (RADIX_BITS * level);
            var outside = empty;
            if above < ring_job.levels {
                outside = read_row(row_of(above, first / RADIX));
                if first / RADIX % RADIX != 0u {
                    outside = combined(outside, read_row(above));
                }
            }
            var later = empty;
            var rewritten = empty;
            let end = min(row_of(level, first + RADIX), row_of(above, 0u));
            // Each row is written one turn after it is read: see `write_row`.
            for (var row = end; row >= row_of(level, first); row--) {
                if row < end {
                    write_row(row, rewritten);
                }
                rewritten = combined(later, outside);
                // The first period has none before it.
                if (runs >= ring_job.window) & (row > row_of(level, first)) {
                    later = combined(read_row(row - 1u), later);
                }
            }
        }
    }
}

// Notes the total of each block that ends with this run.
fn close_blocks(run: u32, prefix: Four) {
    var total = prefix;
    for (var level = 1u; level < ring_job.levels && (starts_block(run + 1u, level) || run + 1u == ring_job.window); level++) {
        let block = run >> (RADIX_BITS * level);
        write_row(row_of(level, block), total);
        if block % RADIX != 0u {
            total = combined(read_row(level), total);
        }
        write_row(level, total);
    }
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = ring_job.first_tile + workgroup;
    let line = select(0u, tile.y, ring_job.lines > 1u);
    walk::enter(tile);
    gpureduce::position::index_high = 0u;
    var quad = walk::read_quad(tile, thread_index, false);
    slots = ring_job.origin + quad.index * ring_job.lines + line;
    inside = quad.inside & (slots - ring_job.first_slot < vec4(ring_job.slots));
    quad.index = vec4(runs);
    let run = runs % ring_job.window;
    if run % RADIX == 0u {
        open_blocks(run);
    }
    // A load would wait for any store before it, so both come first.
    let outside = read_row(row_of(0u, run));
    let earlier = read_row(0u);
    let lifted = Four(lift_nth(quad, 0u), lift_nth(quad, 1u), lift_nth(quad, 2u), lift_nth(quad, 3u));
    var prefix = lifted;
    if run % RADIX != 0u {
        prefix = combined(earlier, lifted);
    }
    let totals = combined(outside, prefix);
    if inside.x { write_results(ring_job.first_result + slots.x, totals[0]); }
    if inside.y { write_results(ring_job.first_result + slots.y, totals[1]); }
    if inside.z { write_results(ring_job.first_result + slots.z, totals[2]); }
    if inside.w { write_results(ring_job.first_result + slots.w, totals[3]); }
    write_row(row_of(0u, run), lifted);
    write_row(0u, prefix);
    close_blocks(run, prefix);
}
