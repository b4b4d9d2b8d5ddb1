// Passes states between the workgroups of one dispatch.
//
// WebGPU orders nothing between workgroups, so no flag can vouch for other words. Instead each
// atomic word carries 16 bits of a state and a 16-bit *tag*, the number of the run that wrote it.
// Every run writes every slot, so nothing needs clearing in between.

import gpureduce::fold::tile::fold_job;

// For each half word of a state, a row with a word for each slot. Then each slot's latest tag, and
// last the collector's.
@group(0) @binding(2) var<storage, read_write> fold_mailbox: array<atomic<u32>>;

// This run's tag, in the high half.
var<private> tag: u32 = 0u;
// Set by `receive_word` when a word is not of this run.
var<private> stale: bool = false;

fn cell(slot: u32, row: u32) -> u32 {
    return row * fold_job.slots + slot;
}

// Each workgroup counts the runs for itself: a shared count could change under a late one.
fn begin_run(own_slot: u32) {
    tag = atomicLoad(&fold_mailbox[cell(own_slot, 2u * state_words::COUNT)]) + 0x10000u;
}

// For one thread, after a barrier that follows `begin_run`.
fn end_run(own_slot: u32) {
    atomicStore(&fold_mailbox[cell(own_slot, 2u * state_words::COUNT)], tag);
}

fn send_word(slot: u32, word: u32, bits: u32) {
    atomicStore(&fold_mailbox[cell(slot, 2u * word)], tag | (bits & 0xffffu));
    atomicStore(&fold_mailbox[cell(slot, 2u * word + 1u)], tag | (bits >> 16u));
}

fn receive_word(slot: u32, word: u32) -> u32 {
    let low = atomicLoad(&fold_mailbox[cell(slot, 2u * word)]) ^ tag;
    let high = atomicLoad(&fold_mailbox[cell(slot, 2u * word + 1u)]) ^ tag;
    stale |= (low | high) > 0xffffu;
    return low | (high << 16u);
}
