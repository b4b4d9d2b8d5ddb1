// A *state* is one accumulator of the operator, the package `op`, for each channel.

import gpureduce::load::quad::CHANNELS;

alias State = array<op::Acc, CHANNELS>;

fn empty_state() -> State {
    var state = State();
    state[0] = op::identity();
    @if(CHANNELS_2) state[1] = op::identity();
    @if(CHANNELS_3) state[2] = op::identity();
    @if(CHANNELS_4) state[3] = op::identity();
    return state;
}

// `a` comes before `b` in the source.
fn combine_states(a: State, b: State) -> State {
    var state = State();
    state[0] = op::combine(a[0], b[0]);
    @if(CHANNELS_2) state[1] = op::combine(a[1], b[1]);
    @if(CHANNELS_3) state[2] = op::combine(a[2], b[2]);
    @if(CHANNELS_4) state[3] = op::combine(a[3], b[3]);
    return state;
}

fn combine_four(a: State, b: State, c: State, d: State) -> State {
    return combine_states(combine_states(a, b), combine_states(c, d));
}
