// Folds the states in the mailbox as they arrive, in a fixed order.

import gpureduce::fold::mailbox;
import gpureduce::fold::state::{State, combine_four, combine_states, empty_state};
import gpureduce::fold::workgroup::THREADS;

const NONE = 0xffffffffu;

// How often a thread looks again for a state before it gives up for good. About 2 ms on a GPU.
const PATIENCE = 4096u;
var<private> patience: u32 = PATIENCE;

// More would need more registers than the tiles do, and so slow them down.
@if(SMALL_STATE) const SLOTS_AT_ONCE = 4u;
@elif(TWO) const SLOTS_AT_ONCE = 2u;
@else const SLOTS_AT_ONCE = 1u;

struct Collected {
    state: State,
    // A slot whose state has not arrived and so is missing from `state`, or NONE.
    late_slot: u32,
}

struct Received { state: State, slot: u32, arrived: bool }

fn receive(slot: u32, slots: u32) -> Received {
    mailbox::stale = false;
    let state = state_words::receive(min(slot, slots - 1u));
    return Received(state, select(NONE, slot, slot < slots), !mailbox::stale);
}

fn late_slot_of(received: Received) -> u32 {
    return select(received.slot, NONE, received.arrived);
}

// The operator never sees the words of a state that is half there.
fn state_of(received: Received) -> State {
    if received.arrived & (received.slot != NONE) {
        return received.state;
    }
    return empty_state();
}

fn await_some(first: u32, slots: u32) -> Collected {
    var some = Collected();
    loop {
        let a = receive(first, slots);
        @if(SMALL_STATE || TWO) let b = receive(first + THREADS, slots);
        @if(SMALL_STATE) let c = receive(first + 2u * THREADS, slots);
        @if(SMALL_STATE) let d = receive(first + 3u * THREADS, slots);
        some.late_slot = late_slot_of(a);
        @if(SMALL_STATE || TWO) some.late_slot = min(some.late_slot, late_slot_of(b));
        @if(SMALL_STATE) some.late_slot = min(some.late_slot, min(late_slot_of(c), late_slot_of(d)));
        if (some.late_slot == NONE) | (patience == 0u) {
            @if(SMALL_STATE) some.state = combine_four(state_of(a), state_of(b), state_of(c), state_of(d));
            @elif(TWO) some.state = combine_states(state_of(a), state_of(b));
            @else some.state = state_of(a);
            break;
        }
        patience--;
    }
    patience = select(PATIENCE, 0u, patience == 0u);
    return some;
}

// One thread's share of the first `slots`. Runs of sixteen keep float sums accurate.
fn collect_share(rank: u32, slots: u32) -> Collected {
    const stride = SLOTS_AT_ONCE * THREADS;
    var earlier = empty_state();
    var run = empty_state();
    var late_slot = NONE;
    for (var first = rank; first < slots; first += stride) {
        let some = await_some(first, slots);
        late_slot = min(late_slot, some.late_slot);
        run = combine_states(run, some.state);
        if first / stride % 16u == 15u {
            earlier = combine_states(earlier, run);
            run = empty_state();
        }
    }
    return Collected(combine_states(earlier, run), late_slot);
}
