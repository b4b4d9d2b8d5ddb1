// Walks the states that earlier dispatches left. They have a row for each tile, and a column for each line.
// States are folded as they are, so this walk has no input, and its own type of quad.

import gpureduce::reduce::assignment::{lines_job, is_inside, places_of};
import gpureduce::fold::earlier_states::read_state;
import gpureduce::fold::state::{State, combine_four};

alias Quad = array<State, 4>;

fn enter(block: vec3u) {}

fn read_quad(block: vec3u, quad: u32, whole: bool) -> Quad {
    let places = places_of(block, quad);
    let slots = places * lines_job.lines + block.y;
    let inside = is_inside(places);
    return Quad(
        read_state(slots[0], inside[0]),
        read_state(slots[1], inside[1]),
        read_state(slots[2], inside[2]),
        read_state(slots[3], inside[3]),
    );
}

fn fold_quad(quad: Quad) -> State {
    return combine_four(quad[0], quad[1], quad[2], quad[3]);
}
