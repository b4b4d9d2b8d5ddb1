// A *state* is one accumulator of the operator, the package `op`, for each channel.

import gpureduce::walks::quad::CHANNELS;

alias State = array<op::Acc, CHANNELS>;

fn empty_state() -> State {
    let none = op::identity();
    @if(CHANNELS_4) return State(none, none, none, none);
    @elif(CHANNELS_3) return State(none, none, none);
    @elif(CHANNELS_2) return State(none, none);
    @else return State(none);
}

// `a` comes before `b` in the source.
fn combine_states(a: State, b: State) -> State {
    let first = op::combine(a[0], b[0]);
    @if(CHANNELS_2) let second = op::combine(a[1], b[1]);
    @if(CHANNELS_3) let third = op::combine(a[2], b[2]);
    @if(CHANNELS_4) return State(first, second, third, op::combine(a[3], b[3]));
    @elif(CHANNELS_3) return State(first, second, third);
    @elif(CHANNELS_2) return State(first, second);
    @else return State(first);
}

fn combine_four(a: State, b: State, c: State, d: State) -> State {
    return combine_states(combine_states(a, b), combine_states(c, d));
}
