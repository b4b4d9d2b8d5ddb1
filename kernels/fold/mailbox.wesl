// Passes states between the workgroups of one dispatch.
//
// WebGPU orders nothing between workgroups, so no flag can vouch for other words. Instead the lowest
// bit of every atomic word is a *tag*, which flips from run to run. A slot that is read must be written
// in every run; then nothing needs clearing in between.
// The bits that the tags displace travel in words of their own.

import gpureduce::fold::tile::fold_job;

// Rows with a word for each slot: a row for each word of a state, then one for each 31 displaced
// bits, then each slot's latest tag. The collector's latest tag is the very last word.
@group(0) @binding(2) var<storage, read_write> fold_mailbox: array<atomic<u32>>;

const WORDS = state_words::COUNT;
const TAG_ROW = WORDS + (WORDS + 30u) / 31u;

var<private> tag: u32 = 0u;
var<private> displaced: u32 = 0u;
// Set by `receive_word` when a word is not of this run.
var<private> stale: bool = false;

fn cell(slot: u32, row: u32) -> u32 {
    return row * fold_job.slots + slot;
}

// Each workgroup keeps its own tag: a shared one could flip under a workgroup that starts late.
fn begin_run(own_slot: u32) {
    tag = atomicLoad(&fold_mailbox[cell(own_slot, TAG_ROW)]) ^ 1u;
}

// For one thread, after a barrier that follows `begin_run`.
fn end_run(own_slot: u32) {
    atomicStore(&fold_mailbox[cell(own_slot, TAG_ROW)], tag);
}

// A state's words are sent, and received, in order.
fn send_word(slot: u32, word: u32, bits: u32) {
    let place = word % 31u + 1u;
    displaced = select(displaced, tag, place == 1u) | ((bits & 1u) << place);
    atomicStore(&fold_mailbox[cell(slot, word)], (bits & ~1u) | tag);
    if place == 31u || word == WORDS - 1u {
        atomicStore(&fold_mailbox[cell(slot, WORDS + word / 31u)], displaced);
    }
}

fn receive_word(slot: u32, word: u32) -> u32 {
    let place = word % 31u + 1u;
    if place == 1u {
        displaced = atomicLoad(&fold_mailbox[cell(slot, WORDS + word / 31u)]);
        stale |= (displaced & 1u) != tag;
    }
    let bits = atomicLoad(&fold_mailbox[cell(slot, word)]);
    stale |= (bits & 1u) != tag;
    return (bits & ~1u) | ((displaced >> place) & 1u);
}
