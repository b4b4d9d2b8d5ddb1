// Scans the four elements of a quad.

import gpureduce::fold::lift::{keys_of, lift_nth};
import gpureduce::fold::state::{State, combine_states};
import gpureduce::walks::quad::Quad;

// The folds of a quad's first one, two, three and four elements.
alias Prefixes = array<State, 4>;

// With SEGMENTED, even an element that is left out tells where its segment starts.
fn lift_in_segment(quad: Quad, keys: vec4u, k: u32) -> State {
    @if(FROM_STATES) var state = gpureduce::fold::earlier_states::read_state(quad.channels[0][k], quad.inside[k]);
    @else var state = lift_nth(quad, k);
    @if(SEGMENTED && !FROM_STATES) {
        if keys[k] == gpureduce::scan::job::scan_job.groups {
            state = gpureduce::fold::state::empty_state();
        }
        state = gpureduce::scan::segmented::keyed(state, keys[k]);
    }
    return state;
}

fn scan_quad(quad: Quad) -> Prefixes {
    @if(SEGMENTED && !FROM_STATES) let keys = keys_of(quad, gpureduce::scan::job::scan_job.groups);
    @else let keys = vec4u();
    let one = lift_in_segment(quad, keys, 0u);
    let two = combine_states(one, lift_in_segment(quad, keys, 1u));
    let three = combine_states(two, lift_in_segment(quad, keys, 2u));
    return Prefixes(one, two, three, combine_states(three, lift_in_segment(quad, keys, 3u)));
}
