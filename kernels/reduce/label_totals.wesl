// Turns what label_sums.wesl counted and added into states. A thread has one state.

import gpureduce::fold::state::State;
import gpureduce::outputs::slots::put;
import gpureduce::soft::value::{FORMAT, from_bits};
import gpureduce::tally::drain::take;
import gpureduce::tally::job::{item_of, tally_job};
import gpureduce::tally::sums::take_sum;
import gpureduce::walks::quad::CHANNELS;

// The accumulator of `mean` with AVERAGES, of `sum` with TALLY_SUMS alone, and else of `count`.
fn take_totals(channel: u32) -> op::Acc {
    let selected = gpureduce::wide::from_u32(take(channel, 0u, 0u));
    @if(INTEGER_SUMS) let total = take_sum(channel, 0u, FORMAT);
    @elif(TALLY_SUMS) let total = from_bits(take_sum(channel, 0u, FORMAT));
    @if(AVERAGES) return op::Acc(selected, total);
    @elif(TALLY_SUMS) return total;
    @else return selected;
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let nth = item_of(id.x, 1u).channel;
    if nth < tally_job.channels / CHANNELS {
        var state = State();
        for (var channel = 0u; channel < CHANNELS; channel++) {
            state[channel] = take_totals(nth * CHANNELS + channel);
        }
        put(nth, state);
    }
}
