// Folds the states in the mailbox as they arrive, in a fixed order.

import gpureduce::fold::{cascade, mailbox};
import gpureduce::fold::state::{State, empty_state};
import gpureduce::fold::workgroup::THREADS;

const NONE = 0xffffffffu;

// How often a thread looks again for one state before it gives up on all. About 2 ms on a GPU.
const PATIENCE = 4096u;
var<private> patience: u32 = PATIENCE;

struct Collected {
    state: State,
    // A slot whose state has not arrived and so is missing from `state`, or NONE.
    late_slot: u32,
}

// One slot at a time: several atomic loads in flight were no faster.
fn await_slot(slot: u32) -> Collected {
    var found = Collected(empty_state(), slot);
    loop {
        mailbox::stale = false;
        let state = state_words::receive(slot);
        if !mailbox::stale {
            found = Collected(state, NONE);
            break;
        }
        if patience == 0u {
            break;
        }
        patience--;
    }
    patience = select(PATIENCE, 0u, patience == 0u);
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
