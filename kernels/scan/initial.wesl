// The state that a scan starts from.

import gpureduce::fold::state::{State, combine_states};
import gpureduce::position::index_high;
import gpureduce::scan::job::scan_job;
import gpureduce::scan::span::Span;

const NO_INITIAL = 0u;
const ACCUMULATOR = 1u;

// An accumulator, or else an element, for each component.
var<storage, read> scan_initial: array<u32>;

fn accumulator_word(component: u32, word: u32) -> u32 {
    return scan_initial[component * accumulator_words::COUNT + word];
}

fn value_word(component: u32, word: u32) -> u32 {
    return scan_initial[component * value_words::COUNT + word];
}

fn initial_of(component: u32) -> op::Acc {
    if scan_job.initial_kind == ACCUMULATOR {
        return accumulator_words::read(component);
    }
    // The element's index is −1.
    let high = index_high;
    index_high = ~0u;
    let lifted = op::lift(value_words::read(component), ~0u);
    index_high = high;
    return lifted;
}

fn after_initial(line: u32, state: State) -> State {
    if scan_job.initial_kind == NO_INITIAL {
        return state;
    }
    var initial = State();
    initial[0] = initial_of(line % constants::PLANES);
    @if(CHANNELS_2) initial[1] = initial_of(1u);
    @if(CHANNELS_3) initial[2] = initial_of(2u);
    @if(CHANNELS_4) initial[3] = initial_of(3u);
    @if(SEGMENTED) initial = gpureduce::scan::segmented::keyed(initial, state[0].key);
    return combine_states(initial, state);
}

// Puts the initial state before a span. With SEGMENTED it does nothing: each segment starts from the initial
// state, so scan/output.wesl adds it to each output instead.
fn starting_from_initial(line: u32, span: Span) -> Span {
    @if(HAS_INITIAL && !SEGMENTED && CAPPED) return Span(after_initial(line, span.start), span.whole, after_initial(line, span.end));
    @elif(HAS_INITIAL && !SEGMENTED) return Span(after_initial(line, span.start), span.whole, span.end);
    @else return span;
}
