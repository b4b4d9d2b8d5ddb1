// The *collector* is the workgroup that folds the other workgroups' tile states as they arrive, in a fixed
// order.
//
// If a tile is late, the collector folds that tile itself. The tile's own workgroup will still write to the
// tile's slot, so the collector writes to a *spare* slot, which stands in until then. The spares are a second
// copy of the rows of tile_states.wesl. Their tags mean nothing.

import gpureduce::fold::{cascade, tile_states};
import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::fold::tile::fold_job;
import gpureduce::fold::workgroup::THREADS;

const NONE = 0xffffffffu;
// A thread that has given up once still looks twice: at a slot, and at its spare.
const FEWEST_LOOKS = 2u;

var<workgroup> run_tag: u32;
var<workgroup> late_slot: atomic<u32>;

// How many times a thread looks for a state: for about 2 ms on a GPU, until it has given up once.
var<private> patience: u32 = 4096u;
// The first slot that this thread has given up on in this round.
var<private> late: u32 = NONE;

fn spare_of(slot: u32) -> u32 {
    return slot + tile_states::ROWS * fold_job.slots;
}

// The thread that will send to `own_slot` calls this before it sends. A barrier must follow.
fn begin_collecting(own_slot: u32) {
    run_tag = tile_states::next_tag(own_slot);
    atomicStore(&late_slot, NONE);
}

// A slot that a thread is waiting for.
struct Watch {
    slot: u32,
    // Where to look: the slot, or its spare.
    place: u32,
    awaited: bool,
    state: State,
}

// Reads a watched slot again. The collector has filled the spares of late slots before `rescued_end`. Nothing
// waits for a spare, or for a slot past the last tile.
fn look_again(watch: Watch, rescued_end: u32) -> Watch {
    tile_states::stale = false;
    let state = state_words::receive(watch.place);
    let awaited = tile_states::stale & (watch.place < fold_job.slots);
    let rescued = awaited & (watch.slot < rescued_end);
    return Watch(watch.slot, select(watch.place, spare_of(watch.slot), rescued), awaited, state);
}

// The state that arrived, or else an empty state, so that the operator never sees half of a state.
fn outcome(watch: Watch) -> State {
    if watch.awaited {
        patience = FEWEST_LOOKS;
        late = min(late, watch.slot);
    }
    if watch.awaited | (watch.slot >= fold_job.slots) {
        return empty_state();
    }
    return watch.state;
}

// With PAIRS a thread watches two slots at once, so that it catches up sooner. Watching four gained no more.
fn await_slots(slot: u32, rescued_end: u32) -> State {
    var first = Watch(slot, slot, true, State());
    @if(PAIRS) var second = Watch(slot + THREADS, slot + THREADS, true, State());
    var awaited = true;
    // The test is at the head, since Mesa 22 loses values that threads set just before a `break`.
    for (var looks = 0u; awaited & (looks < patience); looks++) {
        first = look_again(first, rescued_end);
        @if(PAIRS) second = look_again(second, rescued_end);
        @if(PAIRS) awaited = first.awaited | second.awaited;
        @else awaited = first.awaited;
    }
    @if(PAIRS) return combine_states(outcome(first), outcome(second));
    @else return outcome(first);
}

// Folds the slots that belong to one thread, leaving out the states that are late.
fn collect_own_slots(thread_index: u32, rescued_end: u32) -> State {
    @if(PAIRS) const stride = 2u * THREADS;
    @else const stride = THREADS;
    tile_states::tag = run_tag;
    late = NONE;
    var states = cascade::empty_cascade();
    for (var slot = thread_index; slot < fold_job.slots; slot += stride) {
        states = cascade::append(states, await_slots(slot, rescued_end));
    }
    if late != NONE {
        atomicMin(&late_slot, late);
    }
    return cascade::total(states);
}

// Whether every state arrived. A barrier must come between `collect_own_slots` and this.
fn is_complete() -> bool {
    return atomicLoad(&late_slot) == NONE;
}

// The first slot that `collect_own_slots` gave up on, or NONE. Every thread must call this.
fn first_late_slot(thread_index: u32) -> u32 {
    let slot = workgroupUniformLoad(&late_slot);
    if thread_index == 0u {
        atomicStore(&late_slot, NONE);
    }
    return slot;
}
