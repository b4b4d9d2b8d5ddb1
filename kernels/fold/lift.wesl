// From a quad of source elements to a state.

import gpureduce::fold::state::State;
import gpureduce::load::quad::{Quad, Stored};
import gpureduce::load::selection::{is_selected, transformed};

fn lift_element(x: Stored, index: u32, inside: bool) -> op::Acc {
    if inside & is_selected(x) {
        return op::lift(transformed(x), index);
    }
    return op::identity();
}

fn fold_channel(x: vec4<Stored>, index: vec4u, inside: vec4<bool>) -> op::Acc {
    let a = lift_element(x[0], index[0], inside[0]);
    let b = lift_element(x[1], index[1], inside[1]);
    let c = lift_element(x[2], index[2], inside[2]);
    let d = lift_element(x[3], index[3], inside[3]);
    return op::combine(op::combine(a, b), op::combine(c, d));
}

fn fold_quad(quad: Quad) -> State {
    let first = fold_channel(quad.channels[0], quad.index, quad.inside);
    @if(CHANNELS_2) let second = fold_channel(quad.channels[1], quad.index, quad.inside);
    @if(CHANNELS_3) let third = fold_channel(quad.channels[2], quad.index, quad.inside);
    @if(CHANNELS_4) let fourth = fold_channel(quad.channels[3], quad.index, quad.inside);
    @if(CHANNELS_4) return State(first, second, third, fourth);
    @elif(CHANNELS_3) return State(first, second, third);
    @elif(CHANNELS_2) return State(first, second);
    @else return State(first);
}
