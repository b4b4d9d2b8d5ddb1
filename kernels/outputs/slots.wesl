// Where a folded state goes: into the result, or into the partials for a later dispatch.
// Both are written as words, so that accumulators and results may hold any type, bool too.

import gpureduce::fold::state::State;
import gpureduce::walks::quad::CHANNELS;

var<storage, read_write> fold_results: array<u32>;
var<storage, read_write> fold_partials: array<u32>;

fn write_result_word(slot: u32, word: u32, bits: u32) {
    fold_results[slot * result_words::COUNT + word] = bits;
}

fn write_partial_word(slot: u32, word: u32, bits: u32) {
    fold_partials[slot * state_words::COUNT + word] = bits;
}

fn write_results(slot: u32, state: State) {
    result_words::write(slot * CHANNELS, op::finish(state[0]));
    @if(CHANNELS_2) result_words::write(slot * CHANNELS + 1u, op::finish(state[1]));
    @if(CHANNELS_3) result_words::write(slot * CHANNELS + 2u, op::finish(state[2]));
    @if(CHANNELS_4) result_words::write(slot * CHANNELS + 3u, op::finish(state[3]));
}
