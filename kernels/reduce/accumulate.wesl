// Folds each element of the source into a state of its own, which is kept from run to run.
//
// With CASCADE a state is in three parts, so that a float sum's error stays small over very many runs.
// `latest` has up to SHORT runs, `recent` up to LONG runs before those, and `older` all the rest.
//
// With RESULT_IS_STATE the operator is `min` or `max`, and the state is stored as the element that it stands
// for. That is the result too, so nothing else is written. A state that `finish` would make NaN is stored as
// a NaN.

import gpureduce::fold::lift::lift_nth;
import gpureduce::fold::state::{State, combine_states};
import gpureduce::outputs::slots::write_results;
import gpureduce::reduce::carried::has_changed;
import gpureduce::walks::quad::Quad;

const THREADS: u32 = constants::THREADS;
const SHORT = 32u;
const LONG = 2048u;

struct AccumulateJob {
    first_tile: vec3u,
    planes: u32,
    // What to add to an element's index, times the planes, to get its slot in the bindings.
    origin: u32,
}

var<uniform> accumulate_job: AccumulateJob;
// How many runs there have been before this run. reduce/count_run.wesl adds one afterwards.
var<storage, read> runs: u32;

// The number of runs tells which parts hold anything, so nothing ever needs clearing.
fn accumulated(slot: u32, latest: State, lifted: State) -> State {
    var total = lifted;
    @if(CASCADE) let has_latest = runs % SHORT != 0u;
    @else let has_latest = runs != 0u;
    if has_latest {
        total = combine_states(latest, total);
    }
    carried::note_latest(slot, latest);
    carried::set_latest(slot, total);
    @if(CASCADE) {
        if runs % LONG >= SHORT {
            total = combine_states(carried::recent(slot), total);
        }
        if runs % SHORT == SHORT - 1u {
            carried::set_recent(slot, total);
        }
        if runs >= LONG {
            total = combine_states(carried::older(slot), total);
        }
        if runs % LONG == LONG - 1u {
            carried::set_older(slot, total);
        }
    }
    return total;
}

fn accumulate(quad: Quad, k: u32, slot: u32, latest: State) {
    if quad.inside[k] {
        var of_this_run = quad;
        of_this_run.index = vec4(runs);
        // A captured value may change a result whose state is the same.
        @if(OPERATOR_CAPTURES) has_changed = true;
        @else has_changed = runs == 0u;
        let total = accumulated(slot, latest, lift_nth(of_this_run, k));
        @if(CASCADE) write_results(slot, total);
        @elif(!RESULT_IS_STATE) if has_changed {
            write_results(slot, total);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = accumulate_job.first_tile + workgroup;
    let plane = select(0u, tile.y, accumulate_job.planes > 1u);
    walk::enter(tile);
    gpureduce::position::index_high = 0u;
    let quad = walk::read_quad(tile, thread_index, walk::is_whole(tile));
    let slots = accumulate_job.origin + quad.index * accumulate_job.planes + plane;
    // A load would wait for any store before it, so all four loads come first. Together with RESULT_IS_STATE,
    // that took a 4K frame in which every texel rises from 56 µs to 41 on an H100.
    let latest = array(carried::latest(slots.x), carried::latest(slots.y), carried::latest(slots.z), carried::latest(slots.w));
    accumulate(quad, 0u, slots.x, latest[0]);
    accumulate(quad, 1u, slots.y, latest[1]);
    accumulate(quad, 2u, slots.z, latest[2]);
    accumulate(quad, 3u, slots.w, latest[3]);
}
