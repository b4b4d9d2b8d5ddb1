// Where a folded state goes: into the result, or into the partials for a later dispatch.
// Both are written as words, so that accumulators and results may hold any type, bool too.

import gpureduce::fold::state::{State, combine_states};
import gpureduce::walks::quad::CHANNELS;

var<storage, read_write> fold_results: array<u32>;
// With HOST_RESULTS, the same results more exactly, for the host.
var<storage, read_write> host_results: array<u32>;
var<storage, read_write> fold_partials: array<u32>;
// With STORES_TEXELS, a copy of what the thread last wrote. Reading that back would be slow.
var<private> last_results: array<u32, CHANNELS * result_words::COUNT>;

fn write_result_word(slot: u32, word: u32, bits: u32) {
    @if(STORES_TEXELS) last_results[slot % CHANNELS * result_words::COUNT + word] = bits;
    fold_results[slot * result_words::COUNT + word] = bits;
}

fn write_host_word(slot: u32, word: u32, bits: u32) {
    host_results[slot * host_words::COUNT + word] = bits;
}

fn write_partial_word(slot: u32, word: u32, bits: u32) {
    fold_partials[slot * state_words::COUNT + word] = bits;
}

fn read_kept_word(slot: u32, word: u32) -> u32 {
    return fold_partials[slot * state_words::COUNT + word];
}

fn write_result(slot: u32, accumulator: op::Acc) {
    result_words::write(slot, op::finish(accumulator));
    @if(HOST_RESULTS) host_words::write(slot, op::finish_for_host(accumulator));
}

fn write_results(slot: u32, state: State) {
    write_result(slot * CHANNELS, state[0]);
    @if(CHANNELS_2) write_result(slot * CHANNELS + 1u, state[1]);
    @if(CHANNELS_3) write_result(slot * CHANNELS + 2u, state[2]);
    @if(CHANNELS_4) write_result(slot * CHANNELS + 3u, state[3]);
}

struct SlotsJob {
    first: u32,
    // Whether to write results, and whether to write states.
    finishes: u32,
    keeps: u32,
    // With CARRIES, this many slots already hold a state, which the new state is combined with.
    continued: u32,
}

var<uniform> slots_job: SlotsJob;

fn put(nth: u32, state: State) {
    let slot = slots_job.first + nth;
    var total = state;
    @if(CARRIES) if nth < slots_job.continued {
        total = combine_states(state_words::read_kept(slot), state);
    }
    @if(!ONLY_RESULTS) if slots_job.keeps != 0u {
        state_words::write_partial(slot, total);
    }
    if slots_job.finishes != 0u {
        write_results(slot, total);
    }
}
