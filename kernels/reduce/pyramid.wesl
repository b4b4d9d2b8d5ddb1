// Up to four levels of a pyramid, from its *base*: the source, or with MERGING the states of the
// level below. A *cell* folds 2×2 cells of the level below it, and the last of a row or column also
// takes the odd one that is left over.
//
// A workgroup has TILE × TILE cells of the fourth level, and all the cells below them. Each level's
// states pass upward through workgroup memory.

import gpureduce::fold::lift::fold_quad;
import gpureduce::fold::state::{State, combine_four, combine_states, empty_state};
import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::outputs::slots::write_results;
import gpureduce::walks::quad::Quad;

const TILE: u32 = constants::TILE;
// The workgroup's shape.
const WIDTH: u32 = constants::WIDTH;
const HEIGHT: u32 = constants::HEIGHT;
// The most cells across a workgroup's part of the first level, and of the second.
const FIRST = 8u * TILE + 7u;
const SECOND = 4u * TILE + 3u;

struct PyramidJob {
    // Where each level starts among the results.
    first_slots: vec4u,
    base: vec2u,
    levels: u32,
}

var<uniform> pyramid_job: PyramidJob;

// The workgroup's part of the first level, then of the second. The third overwrites the first.
var<workgroup> shared_states: array<State, FIRST * FIRST + SECOND * SECOND>;
var<private> own_part: vec2u;

struct Cells { start: vec2u, end: vec2u }

fn size_of(level: u32) -> vec2u {
    return max(pyramid_job.base >> vec2(level + 1u), vec2(1u));
}

fn children_of(cell: vec2u, level: u32) -> Cells {
    let below = max(pyramid_job.base >> vec2(level), vec2(1u));
    return Cells(2u * cell, select(2u * cell + 2u, below, cell + 1u == size_of(level)));
}

fn part_of(level: u32) -> Cells {
    let span = TILE << (3u - level);
    let is_last = (own_part + 1u) * TILE >= size_of(3u);
    return Cells(own_part * span, select((own_part + 1u) * span, size_of(level), is_last));
}

fn shared_place(cell: vec2u, level: u32) -> u32 {
    let within = cell - part_of(level).start;
    return select(within.y * FIRST, FIRST * FIRST + within.y * SECOND, level == 1u) + within.x;
}

// The state of a child of a cell of this level. It is empty for a child beyond `end`.
fn child_state(child: vec2u, end: vec2u, level: u32) -> State {
    // Read before the test, so that a thread's loads need not wait for each other.
    let at = min(child, end - 1u);
    var state = State();
    if level > 0u {
        state = shared_states[shared_place(at, level - 1u)];
    } else {
        @if(MERGING) state = total_words::read(at.y * pyramid_job.base.x + at.x);
    }
    if any(child >= end) {
        state = empty_state();
    }
    return state;
}

// The 2×2 children from `corner`, as far as they lie before `end`.
fn fold_square(corner: vec2u, end: vec2u, level: u32) -> State {
    @if(!MERGING) if level == 0u {
        let x = corner.x + vec4(0u, 1u, 0u, 1u);
        let y = corner.y + vec4(0u, 0u, 1u, 1u);
        let inside = (x < vec4(end.x)) & (y < vec4(end.y));
        return fold_quad(Quad(source::fetch(Coordinates(x, y, vec4u()), false), y * pyramid_job.base.x + x, inside));
    }
    return combine_four(
        child_state(corner, end, level),
        child_state(corner + vec2(1u, 0u), end, level),
        child_state(corner + vec2(0u, 1u), end, level),
        child_state(corner + 1u, end, level),
    );
}

fn first_square(cell: vec2u, level: u32) -> State {
    return fold_square(2u * cell, max(pyramid_job.base >> vec2(level), vec2(1u)), level);
}

fn finish_cell(cell: vec2u, level: u32, square: State) {
    if any(cell >= part_of(level).end) {
        return;
    }
    let children = children_of(cell, level);
    var state = square;
    if any(children.end > children.start + 2u) {
        for (var k = 1u; k < 4u; k++) {
            state = combine_states(state, fold_square(children.start + 2u * vec2(k % 2u, k / 2u), children.end, level));
        }
    }
    let nth = cell.y * size_of(level).x + cell.x;
    if level < pyramid_job.levels {
        write_results(pyramid_job.first_slots[level] + nth, state);
        @if(STORES_TEXELS) texels::store(level, vec3(cell, 0u), 0u);
    }
    if level == 3u {
        state_words::write_partial(nth, state);
    } else {
        shared_states[shared_place(cell, level)] = state;
    }
}

// With FOUR_CELLS a thread reads for four cells before it finishes any, so that the loads overlap.
fn fold_first_level(thread: vec2u) {
    let part = part_of(0u);
    @if(FOUR_CELLS) const step = 2u * vec2(WIDTH, HEIGHT);
    @else const step = vec2(WIDTH, HEIGHT);
    for (var y = part.start.y + thread.y; y < part.end.y; y += step.y) {
        for (var x = part.start.x + thread.x; x < part.end.x; x += step.x) {
            let a = first_square(vec2(x, y), 0u);
            @if(FOUR_CELLS) {
                let b = first_square(vec2(x + WIDTH, y), 0u);
                let c = first_square(vec2(x, y + HEIGHT), 0u);
                let d = first_square(vec2(x + WIDTH, y + HEIGHT), 0u);
                finish_cell(vec2(x + WIDTH, y), 0u, b);
                finish_cell(vec2(x, y + HEIGHT), 0u, c);
                finish_cell(vec2(x + WIDTH, y + HEIGHT), 0u, d);
            }
            finish_cell(vec2(x, y), 0u, a);
        }
    }
}

fn fold_later_level(level: u32, thread: vec2u) {
    let part = part_of(level);
    workgroupBarrier();
    for (var y = part.start.y + thread.y; y < part.end.y; y += HEIGHT) {
        for (var x = part.start.x + thread.x; x < part.end.x; x += WIDTH) {
            finish_cell(vec2(x, y), level, first_square(vec2(x, y), level));
        }
    }
}

@compute @workgroup_size(WIDTH, HEIGHT)
fn main(@builtin(local_invocation_id) thread: vec3u, @builtin(workgroup_id) workgroup: vec3u) {
    @if(!MERGING) source::enter(0u);
    // The last workgroups in a row or column have the most cells, so they start first.
    own_part = (size_of(3u) - 1u) / TILE - workgroup.xy;
    fold_first_level(thread.xy);
    // Not a loop, since FXC would take its counter for varying, and refuse the barrier.
    fold_later_level(1u, thread.xy);
    fold_later_level(2u, thread.xy);
    fold_later_level(3u, thread.xy);
}
