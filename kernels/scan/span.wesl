// A *span* is consecutive elements, as a scan sees them once it knows the fold of all earlier elements.
//
// Each span rounds its sums by itself, so the first output of a span could lie below the last output of the
// span before it. With CAPPED, each span knows where the next span starts, and its outputs stay at or below
// that.

import gpureduce::fold::state::{State, combine_states};
import gpureduce::scan::workgroup::{Scanned, THREADS};

// The folds of all earlier elements, of the span's own elements, and of both. Only CAPPED needs the last two.
struct Span { start: State, whole: State, end: State }

// Each thread has a *run* of a tile. These are the folds of the earlier runs, and of each run's own elements.
var<workgroup> before_run: array<State, THREADS + 1u>;
var<workgroup> run_totals: array<State, THREADS>;

// The output after the first few elements of a span, whose fold is `part`.
fn within(span: Span, part: State) -> State {
    var state = combine_states(span.start, part);
    @if(CAPPED) {
        state[0] = op::capped(state[0], part[0], span.whole[0], span.end[0]);
        @if(CHANNELS_2) state[1] = op::capped(state[1], part[1], span.whole[1], span.end[1]);
        @if(CHANNELS_3) state[2] = op::capped(state[2], part[2], span.whole[2], span.end[2]);
        @if(CHANNELS_4) state[3] = op::capped(state[3], part[3], span.whole[3], span.end[3]);
    }
    return state;
}

// A barrier must come between this and `span_of_run`.
fn store_run(thread_index: u32, own: State, scanned: Scanned) {
    before_run[thread_index] = scanned.before;
    @if(CAPPED) {
        run_totals[thread_index] = own;
        if thread_index == 0u {
            before_run[THREADS] = scanned.total;
        }
    }
}

fn span_of_run(tile: Span, run: u32) -> Span {
    @if(CAPPED) return Span(within(tile, before_run[run]), run_totals[run], within(tile, before_run[run + 1u]));
    @else return Span(within(tile, before_run[run]), State(), State());
}
