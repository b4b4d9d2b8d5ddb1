// Turns the cells that atomic_tiles.wesl filled into states. A thread has one state.

import gpureduce::fold::state::State;
import gpureduce::outputs::slots::put;
import gpureduce::reduce::atomic::take_accumulator;
import gpureduce::privatised::job::{item_of, table_job};
import gpureduce::walks::quad::CHANNELS;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let nth = item_of(id.x, 1u).channel;
    if nth < table_job.channels / CHANNELS {
        var state = State();
        for (var channel = 0u; channel < CHANNELS; channel++) {
            state[channel] = take_accumulator(nth * CHANNELS + channel);
        }
        put(nth, state);
    }
}
