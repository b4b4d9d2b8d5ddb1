// Folds the states of a workgroup's threads, for any number of threads, in a tree of radix four.

import gpureduce::fold::state::{State, combine_four, empty_state};

const THREADS: u32 = constants::THREADS;

struct Thread {
    @builtin(local_invocation_index) rank: u32,
    @if(SUBGROUPS) @builtin(subgroup_invocation_id) lane: u32,
    @if(SUBGROUPS) @builtin(subgroup_id) subgroup: u32,
    @if(SUBGROUPS) @builtin(num_subgroups) subgroups: u32,
}

var<workgroup> states: array<State, THREADS>;

// One of the `count` states that are left, which lie `stride` apart.
fn remaining(nth: u32, count: u32, stride: u32) -> State {
    if nth >= count {
        return empty_state();
    }
    return states[nth * stride];
}

// Leaves a quarter of the states, when `folded` of the first `total` have gone into each so far.
// Each thread writes over a state that only it reads, so one barrier a level is enough.
fn fold_level(rank: u32, total: u32, folded: u32) {
    let count = (total + folded - 1u) / folded;
    if count == 1u {
        return;
    }
    let quarter = (count + 3u) / 4u;
    // Taking states a quarter apart avoids bank conflicts. Taking neighbours keeps the order.
    @if(IN_ORDER) let nth = 4u * rank + vec4u(0u, 1u, 2u, 3u);
    @else let nth = rank + quarter * vec4u(0u, 1u, 2u, 3u);
    @if(IN_ORDER) let stride = folded;
    @else let stride = 1u;

    workgroupBarrier();
    if rank < quarter {
        states[nth[0] * stride] = combine_four(
            states[nth[0] * stride],
            remaining(nth[1], count, stride),
            remaining(nth[2], count, stride),
            remaining(nth[3], count, stride),
        );
    }
}

// Every thread must call this. Thread 0 holds the result. A barrier must precede another call.
fn fold_workgroup(own: State, thread: Thread) -> State {
    @if(SUBGROUPS) {
        let folded = gpureduce::fold::subgroup::fold_subgroup(own, thread.lane);
        if thread.lane == 0u {
            states[thread.subgroup] = folded;
        }
    }
    @else states[thread.rank] = own;
    @if(SUBGROUPS) let total = thread.subgroups;
    @else let total = THREADS;

    fold_level(thread.rank, total, 1u);
    @if(THREADS_OVER_4) fold_level(thread.rank, total, 4u);
    @if(THREADS_OVER_16) fold_level(thread.rank, total, 16u);
    @if(THREADS_OVER_64) fold_level(thread.rank, total, 64u);
    @if(THREADS_OVER_256) fold_level(thread.rank, total, 256u);
    @if(THREADS_OVER_1024) fold_level(thread.rank, total, 1024u);
    if thread.rank != 0u {
        return own;
    }
    return states[0];
}
