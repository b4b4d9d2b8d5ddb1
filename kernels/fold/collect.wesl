// Folds the states in the mailbox as they arrive, in a fixed order.

import gpureduce::fold::{cascade, mailbox};
import gpureduce::fold::state::{State, combine_four, empty_state};
import gpureduce::fold::tile::fold_job;
import gpureduce::fold::workgroup::THREADS;

const NONE = 0xffffffffu;

// How often a thread may still look again, in all. A few milliseconds on a GPU.
var<private> patience: u32 = 4096u;

struct Collected {
    state: State,
    // A slot whose state has not arrived, which makes `state` meaningless, or NONE.
    late_slot: u32,
}

fn receive(slot: u32) -> Collected {
    mailbox::stale = false;
    let state = state_words::receive(min(slot, fold_job.slots - 1u));
    if slot >= fold_job.slots {
        return Collected(empty_state(), NONE);
    }
    return Collected(state, select(NONE, slot, mailbox::stale));
}

fn await_four(first: u32) -> Collected {
    var four = Collected();
    loop {
        let a = receive(first);
        let b = receive(first + THREADS);
        let c = receive(first + 2u * THREADS);
        let d = receive(first + 3u * THREADS);
        four.late_slot = min(min(a.late_slot, b.late_slot), min(c.late_slot, d.late_slot));
        if four.late_slot == NONE || patience == 0u {
            four.state = combine_four(a.state, b.state, c.state, d.state);
            break;
        }
        patience--;
    }
    return four;
}

// One thread's share of the slots.
fn collect_share(rank: u32) -> Collected {
    var states = cascade::empty_cascade();
    var late_slot = NONE;
    for (var first = rank; first < fold_job.slots; first += 4u * THREADS) {
        let four = await_four(first);
        states = cascade::append(states, four.state);
        late_slot = min(late_slot, four.late_slot);
    }
    return Collected(cascade::total(states), late_slot);
}
