// The results of `laws`, written as words so that they may hold any type.

@buffer var<storage, read_write> outcomes: array<u32, constants::OUTCOMES * result_words::COUNT>;

fn write_word(slot: u32, word: u32, bits: u32) {
    outcomes[slot * result_words::COUNT + word] = bits;
}
