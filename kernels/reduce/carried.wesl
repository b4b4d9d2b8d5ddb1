// The states that accumulate.wesl keeps from run to run, in three parts.

var<storage, read_write> latest_states: array<u32>;
var<storage, read_write> recent_states: array<u32>;
var<storage, read_write> older_states: array<u32>;

fn place(slot: u32, word: u32) -> u32 {
    return slot * state_words::COUNT + word;
}

fn latest(slot: u32, word: u32) -> u32 { return latest_states[place(slot, word)]; }
fn recent(slot: u32, word: u32) -> u32 { return recent_states[place(slot, word)]; }
fn older(slot: u32, word: u32) -> u32 { return older_states[place(slot, word)]; }

// Set by `set_latest`. A running extreme seldom changes, and writing it takes as long as reading.
var<private> has_changed: bool = false;

fn set_latest(slot: u32, word: u32, bits: u32) {
    if latest(slot, word) != bits {
        latest_states[place(slot, word)] = bits;
        has_changed = true;
    }
}

fn set_recent(slot: u32, word: u32, bits: u32) { recent_states[place(slot, word)] = bits; }
fn set_older(slot: u32, word: u32, bits: u32) { older_states[place(slot, word)] = bits; }
