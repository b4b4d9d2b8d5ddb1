// Folds the states in the mailbox as they arrive, in a fixed order.

import gpureduce::fold::{cascade, mailbox};
import gpureduce::fold::state::{State, empty_state};
import gpureduce::fold::workgroup::THREADS;

const NONE = 0xffffffffu;

// How often a thread looks for a state: for about 2 ms on a GPU, but only once after it has given up.
var<private> patience: u32 = 4096u;

struct Collected {
    state: State,
    // A slot whose state has not arrived and so is missing from `state`, or NONE.
    late_slot: u32,
}

// The operator never sees the words of a state that is half there.
fn look_for(slot: u32) -> Collected {
    mailbox::stale = false;
    let state = state_words::receive(slot);
    if mailbox::stale {
        return Collected(empty_state(), slot);
    }
    return Collected(state, NONE);
}

// One slot at a time: several atomic loads in flight were no faster.
fn await_slot(slot: u32) -> Collected {
    var found = Collected(empty_state(), slot);
    // The test is at the head, since Mesa 22 loses values that threads set just before a `break`.
    for (var looks = 0u; (found.late_slot != NONE) & (looks < patience); looks++) {
        found = look_for(slot);
    }
    patience = select(1u, patience, found.late_slot == NONE);
    return found;
}

// One thread's share of the slots.
fn collect_share(rank: u32, slots: u32) -> Collected {
    var states = cascade::empty_cascade();
    var late_slot = NONE;
    for (var slot = rank; slot < slots; slot += THREADS) {
        let found = await_slot(slot);
        late_slot = min(late_slot, found.late_slot);
        states = cascade::append(states, found.state);
    }
    return Collected(cascade::total(states), late_slot);
}
