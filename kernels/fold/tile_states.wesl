// Passes states between the workgroups of one dispatch.
//
// WebGPU orders nothing between workgroups, so no flag can vouch for other words. Instead the lowest
// bit of every atomic word is a *tag*, which flips from run to run. A slot that is read must be
// written in every run; then no dispatch needs to clear the tile states in between.
//
// Several workgroups may send the same state to a slot, if each knows the tag. With SOLE_SENDERS
// only one does. It flips the tags without knowing them, which saves it a wait for memory.

@if(SOLE_SENDERS) import gpureduce::fold::tile::fold_job as job;
@else import gpureduce::scan::job::scan_job as job;

// A table with a column for each slot. It has a row for each word of a state, and then a row for each 31 of
// the bits that the tags displace. Without SOLE_SENDERS, a last row has each workgroup's latest tag, since a
// tag that all shared could flip under a workgroup that starts late.
var<storage, read_write> posted_states: array<atomic<u32>>;

const WORDS = state_words::COUNT;
const ROWS = WORDS + (WORDS + 30u) / 31u;

var<private> tag: u32 = 0u;
var<private> displaced: u32 = 0u;
// Set by `receive_word` when a word has not yet been written in this run.
var<private> stale: bool = false;

fn cell(slot: u32, row: u32) -> u32 {
    return row * job.slots + slot;
}

// The tag that a slot will have once its sole sender has sent.
fn next_tag(slot: u32) -> u32 {
    return ~atomicLoad(&posted_states[cell(slot, 0u)]) & 1u;
}

// Without SOLE_SENDERS, each thread that sends or receives calls this first, to learn the tag.
fn begin_run(own_slot: u32) {
    tag = atomicLoad(&posted_states[cell(own_slot, ROWS)]) ^ 1u;
}

// One thread saves the tag for the next run, after a storage barrier if others called `begin_run`.
fn end_run(own_slot: u32) {
    atomicStore(&posted_states[cell(own_slot, ROWS)], tag);
}

// A sole sender first clears all but the tags. Doing so early also brings the slot into the cache.
fn prepare(slot: u32) {
    for (var row = 0u; row < ROWS; row++) {
        atomicAnd(&posted_states[cell(slot, row)], 1u);
    }
}

fn write_cell(at: u32, bits: u32) {
    @if(SOLE_SENDERS) atomicXor(&posted_states[at], bits | 1u);
    @else atomicStore(&posted_states[at], (bits & ~1u) | tag);
}

// A state's words are written, and received, in order.
fn send_word(slot: u32, word: u32, bits: u32) {
    let place = word % 31u + 1u;
    displaced = select(displaced, 0u, place == 1u) | ((bits & 1u) << place);
    write_cell(cell(slot, word), bits);
    if place == 31u || word == WORDS - 1u {
        write_cell(cell(slot, WORDS + word / 31u), displaced);
    }
}

fn receive_word(slot: u32, word: u32) -> u32 {
    let place = word % 31u + 1u;
    if place == 1u {
        displaced = atomicLoad(&posted_states[cell(slot, WORDS + word / 31u)]);
        stale |= (displaced & 1u) != tag;
    }
    let bits = atomicLoad(&posted_states[cell(slot, word)]);
    stale |= (bits & 1u) != tag;
    return (bits & ~1u) | ((displaced >> place) & 1u);
}
