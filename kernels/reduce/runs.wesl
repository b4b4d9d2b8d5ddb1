// A *run* is consecutive elements that have one key, within a *block* of 32. Sorting runs rather than
// elements saves most of the work where keys come in patches, as the labels of objects do.
// A run is one word: the place of its first element, then five bits for its length less 1.

import gpureduce::fold::lift::fold_quad;
import gpureduce::fold::state::{State, combine_states, empty_state};

const BLOCK = 32u;

var<storage, read> sorted_runs: array<u32>;

fn packed_run(start: u32, length: u32) -> u32 {
    return start * BLOCK + length - 1u;
}

// Folds the elements of the nth run. Here each of the walk's tiles is a single quad.
fn fold_run(nth: u32, plane: u32) -> State {
    let start = sorted_runs[nth] / BLOCK;
    let last = start + sorted_runs[nth] % BLOCK;
    var state = empty_state();
    for (var number = start / 4u; number <= last / 4u; number++) {
        let tile = vec3(number, plane, 0u);
        var quad = walk::read_quad(tile, 0u, walk::is_whole(tile));
        let places = 4u * number + vec4(0u, 1u, 2u, 3u);
        quad.inside = (places >= vec4(start)) & (places <= vec4(last));
        state = combine_states(state, fold_quad(quad));
    }
    return state;
}
