// Scans the four elements of a quad.

import gpureduce::fold::lift::lift_nth;
import gpureduce::fold::state::{State, combine_states};
import gpureduce::walks::quad::Quad;

// The folds of a quad's first one, two, three and four elements.
alias Prefixes = array<State, 4>;

fn scan_quad(quad: Quad) -> Prefixes {
    let one = lift_nth(quad, 0u);
    let two = combine_states(one, lift_nth(quad, 1u));
    let three = combine_states(two, lift_nth(quad, 2u));
    return Prefixes(one, two, three, combine_states(three, lift_nth(quad, 3u)));
}
