// The states of blocks of a source, which one dispatch leaves for the next.

var<storage, read_write> totals: array<u32>;

fn read_word(slot: u32, word: u32) -> u32 {
    return totals[slot * state_words::COUNT + word];
}

fn write_word(slot: u32, word: u32, bits: u32) {
    totals[slot * state_words::COUNT + word] = bits;
}
