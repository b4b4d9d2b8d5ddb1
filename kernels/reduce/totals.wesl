// The states of blocks of a source, from earlier dispatches. There may be two sizes of block.

var<storage, read> small_totals: array<u32>;
var<storage, read> large_totals: array<u32>;

var<private> reads_large: bool = false;

fn read_word(slot: u32, word: u32) -> u32 {
    if reads_large {
        return large_totals[slot * state_words::COUNT + word];
    }
    return small_totals[slot * state_words::COUNT + word];
}
