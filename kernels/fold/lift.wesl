// Turns a quad of source elements into a state: selects and transforms each, lifts it, and combines the four.

import gpureduce::element::Value;
import gpureduce::fold::state::State;
import gpureduce::walks::quad::Quad;

// An element's index. It is the `walked` index in the source, unless with OWN_INDEX a side input gives the
// index.
fn index_of(x: source::Element, walked: u32) -> u32 {
    @if(OWN_INDEX) gpureduce::position::index_high = 0u;
    @if(OWN_INDEX) return selection::index(x);
    @else return walked;
}

// The number of each element's group. An element that is outside the source, or in no group, gets `groups`.
fn keys_of(quad: Quad, groups: u32) -> vec4u {
    let x = quad.channels[0];
    let labels = vec4(selection::label(x[0]), selection::label(x[1]), selection::label(x[2]), selection::label(x[3]));
    return select(vec4(groups), min(labels, vec4(groups)), quad.inside);
}

fn lift_element(x: source::Element, channel: u32, index: u32, inside: bool) -> op::Acc {
    if inside & selection::is_selected(x) {
        @if(WEIGHTED) gpureduce::weight::weight = selection::weight(x);
        return op::lift(selection::value(x, channel), index_of(x, index));
    }
    return op::identity();
}

// The state of one element of a quad.
fn lift_nth(quad: Quad, k: u32) -> State {
    var state = State();
    state[0] = lift_element(quad.channels[0][k], 0u, quad.index[k], quad.inside[k]);
    @if(CHANNELS_2) state[1] = lift_element(quad.channels[1 % source::CHANNELS][k], 1u, quad.index[k], quad.inside[k]);
    @if(CHANNELS_3) state[2] = lift_element(quad.channels[2 % source::CHANNELS][k], 2u, quad.index[k], quad.inside[k]);
    @if(CHANNELS_4) state[3] = lift_element(quad.channels[3 % source::CHANNELS][k], 3u, quad.index[k], quad.inside[k]);
    return state;
}

fn value_if(x: source::Element, channel: u32, is_chosen: bool) -> Value {
    if is_chosen {
        return selection::value(x, channel);
    }
    return Value();
}

// One channel of a quad. A value that is not chosen is zero.
struct ChosenFour { values: vec4<Value>, chosen: vec4<bool> }

// `% source::CHANNELS` lets an input of one channel serve a transform that gives several.
fn chosen_four(quad: Quad, channel: u32) -> ChosenFour {
    let x = quad.channels[channel % source::CHANNELS];
    let chosen = quad.inside & vec4(selection::is_selected(x[0]), selection::is_selected(x[1]), selection::is_selected(x[2]), selection::is_selected(x[3]));
    let values = vec4(value_if(x[0], channel, chosen.x), value_if(x[1], channel, chosen.y), value_if(x[2], channel, chosen.z), value_if(x[3], channel, chosen.w));
    return ChosenFour(values, chosen);
}

@if(LIFTS_FOURS)
fn fold_channel(quad: Quad, channel: u32) -> op::Acc {
    let four = chosen_four(quad, channel);
    return op::lift_four(four.values, four.chosen);
}

@else
fn fold_channel(quad: Quad, channel: u32) -> op::Acc {
    let x = quad.channels[channel % source::CHANNELS];
    let a = lift_element(x[0], channel, quad.index[0], quad.inside[0]);
    let b = lift_element(x[1], channel, quad.index[1], quad.inside[1]);
    let c = lift_element(x[2], channel, quad.index[2], quad.inside[2]);
    let d = lift_element(x[3], channel, quad.index[3], quad.inside[3]);
    return op::combine(op::combine(a, b), op::combine(c, d));
}

fn fold_quad(quad: Quad) -> State {
    let first = fold_channel(quad, 0u);
    @if(CHANNELS_4) return State(first, fold_channel(quad, 1u), fold_channel(quad, 2u), fold_channel(quad, 3u));
    @elif(CHANNELS_3) return State(first, fold_channel(quad, 1u), fold_channel(quad, 2u));
    @elif(CHANNELS_2) return State(first, fold_channel(quad, 1u));
    @else return State(first);
}
