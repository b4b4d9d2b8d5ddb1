// Folds a long sequence of states in order: in groups of eight, then in groups of eight such groups, and so
// on. A float sum's error then grows with the logarithm of the length. That works for any operator, and needs
// no compensated sum, which shader compilers optimise away.
//
// A BULKY operator is slow to compile, and works in float64, so it gets a plain running fold.

import gpureduce::fold::state::{State, combine_states, empty_state};

// `ones` folds the latest few states, `eights` the latest whole groups of eight before those, and so on.
struct Cascade { length: u32, ones: State, eights: State, sixty_fours: State, rest: State }

fn empty_cascade() -> Cascade {
    return Cascade(0u, empty_state(), empty_state(), empty_state(), empty_state());
}

fn append(cascade: Cascade, state: State) -> Cascade {
    var next = cascade;
    next.length++;
    next.ones = combine_states(next.ones, state);
    @if(!BULKY) if next.length % 8u == 0u {
        next.eights = combine_states(next.eights, next.ones);
        next.ones = empty_state();
        if next.length % 64u == 0u {
            next.sixty_fours = combine_states(next.sixty_fours, next.eights);
            next.eights = empty_state();
            if next.length % 512u == 0u {
                next.rest = combine_states(next.rest, next.sixty_fours);
                next.sixty_fours = empty_state();
            }
        }
    }
    return next;
}

@if(BULKY)
fn total(cascade: Cascade) -> State {
    return cascade.ones;
}

@else
fn total(cascade: Cascade) -> State {
    if cascade.length < 8u {
        return cascade.ones;
    }
    return combine_states(cascade.rest, combine_states(cascade.sixty_fours, combine_states(cascade.eights, cascade.ones)));
}

// What `total` would give after `append`, to the same bits.
fn total_with(cascade: Cascade, state: State) -> State {
    var next = cascade;
    next.ones = combine_states(next.ones, state);
    return total(next);
}
