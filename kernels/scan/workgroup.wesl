// Scans the states of a workgroup's threads, for any number of threads, in a tree of radix four.

import gpureduce::fold::state::{State, combine_states, empty_state};

const THREADS: u32 = constants::THREADS;

// The rows of the tree, each a quarter as long as the row below it. Once a row is folded, each entry holds
// the fold of the earlier entries in its group of four.
var<workgroup> rows: array<State, constants::TREE_STATES>;

struct Row { start: u32, length: u32 }

struct Scanned {
    // The fold of the states of the threads with a lower index.
    before: State,
    total: State,
}

fn row_above(row: Row) -> Row {
    return Row(row.start + row.length, (row.length + 3u) / 4u);
}

// Puts `before` in the place of an entry, and returns the fold of both.
fn pass_entry(row: Row, nth: u32, before: State) -> State {
    if nth >= row.length {
        return before;
    }
    let entry = rows[row.start + nth];
    rows[row.start + nth] = before;
    return combine_states(before, entry);
}

fn fold_row(row: Row, thread_index: u32) -> Row {
    let above = row_above(row);
    workgroupBarrier();
    if thread_index < above.length {
        var state = pass_entry(row, 4u * thread_index, empty_state());
        state = pass_entry(row, 4u * thread_index + 1u, state);
        state = pass_entry(row, 4u * thread_index + 2u, state);
        rows[above.start + thread_index] = pass_entry(row, 4u * thread_index + 3u, state);
    }
    return above;
}

// Where a thread has got to on its way up the tree.
struct Climb { row: Row, nth: u32, before: State }

fn climb(at: Climb) -> Climb {
    let before = combine_states(rows[at.row.start + at.nth], at.before);
    return Climb(row_above(at.row), at.nth / 4u, before);
}

// Every thread must call this, and every thread gets the total. Calls need no barrier between them.
fn scan_workgroup(own: State, thread_index: u32) -> Scanned {
    const bottom = Row(0u, THREADS);
    rows[thread_index] = own;
    var top = bottom;
    @if(TREE_LOOPS) for (var folded = 1u; folded < max(THREADS, 2u); folded *= 4u) {
        top = fold_row(top, thread_index);
    }
    @else {
        top = fold_row(bottom, thread_index);
        @if(THREADS_OVER_4) top = fold_row(top, thread_index);
        @if(THREADS_OVER_16) top = fold_row(top, thread_index);
        @if(THREADS_OVER_64) top = fold_row(top, thread_index);
        @if(THREADS_OVER_256) top = fold_row(top, thread_index);
        @if(THREADS_OVER_1024) top = fold_row(top, thread_index);
    }
    workgroupBarrier();

    var at = Climb(row_above(bottom), thread_index / 4u, rows[thread_index]);
    @if(TREE_LOOPS) while at.row.length > 1u {
        at = climb(at);
    }
    @else {
        @if(THREADS_OVER_4) at = climb(at);
        @if(THREADS_OVER_16) at = climb(at);
        @if(THREADS_OVER_64) at = climb(at);
        @if(THREADS_OVER_256) at = climb(at);
        @if(THREADS_OVER_1024) at = climb(at);
    }
    return Scanned(at.before, rows[top.start]);
}
