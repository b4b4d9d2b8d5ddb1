// The states that accumulate.wesl keeps from run to run, in three parts.

var<storage, read_write> latest_states: array<u32>;
var<storage, read_write> recent_states: array<u32>;
var<storage, read_write> older_states: array<u32>;

fn place(slot: u32, word: u32) -> u32 {
    return slot * state_words::COUNT + word;
}

// Turns a key into the bits of its element, and back.
fn as_kept(bits: u32) -> u32 {
    @if(RESULT_IS_STATE && !VALUE_INTEGER) return bitcast<u32>(gpureduce::order::flip_negative(bitcast<i32>(bits)));
    @else return bits;
}

fn latest(slot: u32, word: u32) -> u32 { return as_kept(latest_states[place(slot, word)]); }
fn recent(slot: u32, word: u32) -> u32 { return recent_states[place(slot, word)]; }
fn older(slot: u32, word: u32) -> u32 { return older_states[place(slot, word)]; }

// Set by `set_latest`. A running extreme seldom changes, and writing it takes as long as reading.
var<private> has_changed: bool = false;
var<private> noted: array<u32, state_words::COUNT>;

fn note_latest(slot: u32, word: u32, bits: u32) { noted[word] = bits; }

// Writes a word only if it differs from the word that `note_latest` was given.
fn set_latest(slot: u32, word: u32, bits: u32) {
    if noted[word] != bits {
        latest_states[place(slot, word)] = as_kept(bits);
        has_changed = true;
    }
}

fn set_recent(slot: u32, word: u32, bits: u32) { recent_states[place(slot, word)] = bits; }
fn set_older(slot: u32, word: u32, bits: u32) { older_states[place(slot, word)] = bits; }

// The rest of this file is for reweigh.wesl, which converts one part of each fused accumulator to its
// weighted form. `sizes` has the words of a whole accumulator, before and after, and `starts` the first word
// of the part. Accumulators are interleaved in groups of `bundle`: all their first words, then all their
// second words.
struct ReweighJob { sizes: vec2u, starts: vec2u, bundle: u32 }

var<uniform> reweigh_job: ReweighJob;
var<storage, read> old_states: array<u32>;
var<storage, read_write> new_states: array<u32>;

// Where a word is in the old buffer, and in the new.
fn places_of(slot: u32, word: u32) -> vec2u {
    let job = reweigh_job;
    return (slot / job.bundle * job.sizes + job.starts + word) * job.bundle + slot % job.bundle;
}

fn old_word(slot: u32, word: u32) -> u32 {
    return old_states[places_of(slot, word).x];
}

fn set_new_word(slot: u32, word: u32, bits: u32) {
    new_states[places_of(slot, word).y] = bits;
}
