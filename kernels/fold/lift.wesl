// From a quad of source elements to a state.

import gpureduce::fold::state::State;
import gpureduce::walks::quad::{Four, Quad};

fn lift_element(x: source::Element, channel: u32, index: u32, inside: bool) -> op::Acc {
    if inside & selection::is_selected(x) {
        return op::lift(selection::value(x, channel), index);
    }
    return op::identity();
}

fn fold_channel(x: Four, channel: u32, index: vec4u, inside: vec4<bool>) -> op::Acc {
    let a = lift_element(x[0], channel, index[0], inside[0]);
    let b = lift_element(x[1], channel, index[1], inside[1]);
    let c = lift_element(x[2], channel, index[2], inside[2]);
    let d = lift_element(x[3], channel, index[3], inside[3]);
    return op::combine(op::combine(a, b), op::combine(c, d));
}

// The remainders let an input of one channel serve a transform that gives several.
fn fold_quad(quad: Quad) -> State {
    let first = fold_channel(quad.channels[0], 0u, quad.index, quad.inside);
    @if(CHANNELS_2) let second = fold_channel(quad.channels[1 % source::CHANNELS], 1u, quad.index, quad.inside);
    @if(CHANNELS_3) let third = fold_channel(quad.channels[2 % source::CHANNELS], 2u, quad.index, quad.inside);
    @if(CHANNELS_4) let fourth = fold_channel(quad.channels[3 % source::CHANNELS], 3u, quad.index, quad.inside);
    @if(CHANNELS_4) return State(first, second, third, fourth);
    @elif(CHANNELS_3) return State(first, second, third);
    @elif(CHANNELS_2) return State(first, second);
    @else return State(first);
}
