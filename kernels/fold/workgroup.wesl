// Folds the states of a workgroup's threads, for any number of threads, in a tree of radix four.

import gpureduce::fold::state::{State, combine_four, empty_state};
@if(SUBGROUPS) import gpureduce::fold::subgroup::{Lane, fold_subgroup};

const THREADS: u32 = constants::THREADS;

struct Thread {
    @builtin(local_invocation_index) index: u32,
    @if(SUBGROUPS) @builtin(subgroup_invocation_id) lane: u32,
    @if(SUBGROUPS) @builtin(subgroup_id) subgroup: u32,
}

// The built-ins that are the same in every thread. They have a struct of their own, since WGSL takes a struct
// that holds a thread's index for non-uniform, and then allows no barrier to depend on it.
struct Workgroup {
    @builtin(workgroup_id) id: vec3u,
    @if(SUBGROUPS) @builtin(subgroup_size) lanes: u32,
    @if(SUBGROUPS) @builtin(num_subgroups) subgroups: u32,
}

var<workgroup> states: array<State, THREADS>;

// One of the `count` states that are left, which lie `stride` apart.
fn remaining(nth: u32, count: u32, stride: u32) -> State {
    if (count % 4u != 0u) & (nth >= count) {
        return empty_state();
    }
    return states[nth * stride];
}

// Folds the states in fours. There were `total` at first, and each now stands for `folded` of those. A thread
// writes over a state that only it reads, so one barrier a level is enough. A thread returns its new state,
// or `held` if it has no part in this level. The first level runs even for one state, since that state may
// come from a subgroup whose lane 0 is not thread 0.
fn fold_level(held: State, thread_index: u32, total: u32, folded: u32) -> State {
    let count = (total + folded - 1u) / folded;
    if (count == 1u) & (folded > 1u) {
        return held;
    }
    let quarter = (count + 3u) / 4u;
    // Taking states a quarter apart avoids bank conflicts. Taking neighbours keeps the order.
    // The remainder lets compilers drop the checks of `nth`.
    @if(IN_ORDER) let nth = 4u * (thread_index % quarter) + vec4u(0u, 1u, 2u, 3u);
    @else let nth = thread_index % quarter + quarter * vec4u(0u, 1u, 2u, 3u);
    @if(IN_ORDER) let stride = folded;
    @else let stride = 1u;

    workgroupBarrier();
    if thread_index >= quarter {
        return held;
    }
    let state = combine_four(
        states[nth[0] * stride],
        remaining(nth[1], count, stride),
        remaining(nth[2], count, stride),
        remaining(nth[3], count, stride),
    );
    if quarter > 1u {
        states[nth[0] * stride] = state;
    }
    return state;
}

// Every thread must call this. Thread 0 holds the result. A barrier must precede another call.
fn fold_workgroup(own: State, thread: Thread, workgroup: Workgroup) -> State {
    @if(SUBGROUPS) {
        // Subgroups need not be full. Where they are, the compiler knows their width.
        var width = workgroup.lanes;
        if workgroup.subgroups * workgroup.lanes != THREADS {
            width = subgroupAdd(1u);
        }
        let folded = fold_subgroup(own, Lane(thread.lane, width), workgroup.lanes);
        if thread.lane == 0u {
            states[thread.subgroup] = folded;
        }
    }
    @else states[thread.index] = own;
    @if(SUBGROUPS) let total = workgroup.subgroups;
    @else let total = THREADS;

    // A loop is slower to run, but has one copy of the operator to compile.
    var state = own;
    @if(TREE_LOOPS) for (var folded = 1u; folded < max(total, 2u); folded *= 4u) {
        state = fold_level(state, thread.index, total, folded);
    }
    @else {
        state = fold_level(own, thread.index, total, 1u);
        @if(THREADS_OVER_4) state = fold_level(state, thread.index, total, 4u);
        @if(THREADS_OVER_16) state = fold_level(state, thread.index, total, 16u);
        @if(THREADS_OVER_64) state = fold_level(state, thread.index, total, 64u);
        @if(THREADS_OVER_256) state = fold_level(state, thread.index, total, 256u);
        @if(THREADS_OVER_1024) state = fold_level(state, thread.index, total, 1024u);
    }
    return state;
}
