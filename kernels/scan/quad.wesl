// Scans the four elements of a quad.

import gpureduce::fold::lift::lift_element;
import gpureduce::fold::state::{State, combine_states};
import gpureduce::walks::quad::Quad;

// The folds of a quad's first one, two, three and four elements.
alias Prefixes = array<State, 4>;

fn lift_nth(quad: Quad, k: u32) -> State {
    var state = State();
    state[0] = lift_element(quad.channels[0][k], 0u, quad.index[k], quad.inside[k]);
    @if(CHANNELS_2) state[1] = lift_element(quad.channels[1 % source::CHANNELS][k], 1u, quad.index[k], quad.inside[k]);
    @if(CHANNELS_3) state[2] = lift_element(quad.channels[2 % source::CHANNELS][k], 2u, quad.index[k], quad.inside[k]);
    @if(CHANNELS_4) state[3] = lift_element(quad.channels[3 % source::CHANNELS][k], 3u, quad.index[k], quad.inside[k]);
    return state;
}

fn scan_quad(quad: Quad) -> Prefixes {
    let one = lift_nth(quad, 0u);
    let two = combine_states(one, lift_nth(quad, 1u));
    let three = combine_states(two, lift_nth(quad, 2u));
    return Prefixes(one, two, three, combine_states(three, lift_nth(quad, 3u)));
}
