// Up to four levels of a pyramid, from its *base*: the source, or with MERGING the states of the
// level below. A *cell* folds 2×2 cells of the level below it, and the last of a row or column also
// takes the odd one that is left over.
//
// A workgroup has TILE × TILE cells of the fourth level, and all the cells below them. Its threads
// take the cells of the second level, and pass the states upward through workgroup memory.

import gpureduce::fold::lift::fold_quad;
import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::inputs::spots::Spots;
import gpureduce::outputs::slots::write_results;
import gpureduce::walks::quad::{CHANNELS, Quad};

const THREADS: u32 = constants::THREADS;
const TILE: u32 = constants::TILE;
// The most cells across a workgroup's part of the second level, and of the third.
const SECOND = 4u * TILE + 3u;
const THIRD = 2u * TILE + 1u;

struct PyramidJob {
    // Where each level starts among the results.
    first_slots: vec4u,
    base: vec2u,
    levels: u32,
}

var<uniform> pyramid_job: PyramidJob;

var<workgroup> shared_states: array<State, SECOND * SECOND + THIRD * THIRD>;

struct Cells { start: vec2u, end: vec2u }

fn size_of(level: u32) -> vec2u {
    return max(pyramid_job.base >> vec2(level + 1u), vec2(1u));
}

fn children_of(cell: vec2u, level: u32) -> Cells {
    let below = max(pyramid_job.base >> vec2(level), vec2(1u));
    return Cells(2u * cell, select(2u * cell + 2u, below, cell + 1u == size_of(level)));
}

fn part_of(workgroup: vec2u, level: u32) -> Cells {
    let span = TILE << (3u - level);
    let is_last = (workgroup + 1u) * TILE >= size_of(3u);
    return Cells(workgroup * span, select((workgroup + 1u) * span, size_of(level), is_last));
}

fn finish_cell(cell: vec2u, level: u32, state: State) {
    if level < pyramid_job.levels {
        let slot = pyramid_job.first_slots[level] + cell.y * size_of(level).x + cell.x;
        write_results(slot, state);
        @if(STORES_TEXELS) texels::store(level, vec3(cell, 0u), slot * CHANNELS * result_words::COUNT * 4u);
    }
}

// The 2×2 of the base from `corner`, as far as they lie before `end`.
fn fold_square(corner: vec2u, end: vec2u) -> State {
    let x = corner.x + vec4(0u, 1u, 0u, 1u);
    let y = corner.y + vec4(0u, 0u, 1u, 1u);
    let index = y * pyramid_job.base.x + x;
    let inside = (x < vec4(end.x)) & (y < vec4(end.y));
    @if(MERGING) {
        var state = empty_state();
        for (var k = 0u; k < 4u; k++) {
            if inside[k] {
                state = combine_states(state, base_words::read(index[k]));
            }
        }
        return state;
    }
    @else return fold_quad(Quad(source::fetch(Spots(x, y, vec4u()), false), index, inside));
}

fn fold_first_level(cell: vec2u) -> State {
    let own = children_of(cell, 0u);
    var state = fold_square(own.start, own.end);
    if any(own.end > own.start + 2u) {
        for (var k = 1u; k < 4u; k++) {
            state = combine_states(state, fold_square(own.start + 2u * vec2(k % 2u, k / 2u), own.end));
        }
    }
    finish_cell(cell, 0u, state);
    return state;
}

fn shared_place(cell: vec2u, level: u32, workgroup: vec2u) -> u32 {
    let within = cell - part_of(workgroup, level).start;
    return select(SECOND * SECOND + within.y * THIRD, within.y * SECOND, level == 1u) + within.x;
}

fn fold_level(level: u32, workgroup: vec2u, rank: u32) {
    let part = part_of(workgroup, level);
    let extent = part.end - part.start;
    for (var nth = rank; nth < extent.x * extent.y; nth += THREADS) {
        let cell = part.start + vec2(nth % extent.x, nth / extent.x);
        let children = children_of(cell, level);
        var state = empty_state();
        for (var y = children.start.y; y < children.end.y; y++) {
            for (var x = children.start.x; x < children.end.x; x++) {
                if level == 1u {
                    state = combine_states(state, fold_first_level(vec2(x, y)));
                } else {
                    state = combine_states(state, shared_states[shared_place(vec2(x, y), level - 1u, workgroup)]);
                }
            }
        }
        finish_cell(cell, level, state);
        if level == 3u {
            state_words::write_partial(cell.y * size_of(3u).x + cell.x, state);
        } else {
            shared_states[shared_place(cell, level, workgroup)] = state;
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    @if(!MERGING) source::enter(0u);
    fold_level(1u, workgroup.xy, rank);
    // Not a loop, since FXC would take its counter for varying, and refuse the barrier.
    workgroupBarrier();
    fold_level(2u, workgroup.xy, rank);
    workgroupBarrier();
    fold_level(3u, workgroup.xy, rank);
}
