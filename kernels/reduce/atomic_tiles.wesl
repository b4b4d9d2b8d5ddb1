// Combines each element with the accumulator of its group. A cell belongs to one channel of one group.
//
// Atomics on one address queue up. So the elements of a quad that are in its first element's group are folded
// first, and a thread holds their state back for as long as its quads start in that group.

import gpureduce::fold::lift::{fold_quad, keys_of, lift_nth};
import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::reduce::atomic::add_accumulator;
import gpureduce::privatised::job::table_job;
import gpureduce::privatised::tiles::iterations_in;
import gpureduce::privatised::table;
import gpureduce::walks::batch::{BATCH, THREADS};
import gpureduce::walks::quad::{CHANNELS, Quad};

fn add_state(group: u32, plane: u32, state: State) {
    if group < table_job.groups {
        let first = (group * table_job.planes + plane) * CHANNELS;
        add_accumulator(first, state[0]);
        @if(CHANNELS_2) add_accumulator(first + 1u, state[1]);
        @if(CHANNELS_3) add_accumulator(first + 2u, state[2]);
        @if(CHANNELS_4) add_accumulator(first + 3u, state[3]);
    }
}

// More quads than this would make a long chain of rounded sums.
const MOST_HELD = 8u;
// A thread reads this many neighbouring quads in turn. Loads are slower so, but sums need fewer atomics.
@if(CELL_SUMS) const NEIGHBOURS = 2u;
@else const NEIGHBOURS = 1u;

struct Held { group: u32, quads: u32, state: State }

fn add_quad(quad: Quad, plane: u32, held: ptr<function, Held>) {
    let groups = keys_of(quad, table_job.groups);
    var joined = quad;
    joined.inside = groups == groups.xxxx;
    if (groups.x != (*held).group) | ((*held).quads == MOST_HELD) {
        add_state((*held).group, plane, (*held).state);
        *held = Held(groups.x, 0u, empty_state());
    }
    *held = Held(groups.x, (*held).quads + 1u, combine_states((*held).state, fold_quad(joined)));
    let others = select(groups, vec4(table_job.groups), joined.inside);
    add_state(others.y, plane, lift_nth(quad, 1u));
    add_state(others.z, plane, lift_nth(quad, 2u));
    add_state(others.w, plane, lift_nth(quad, 3u));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let tile = table_job.first_tile + workgroup;
    let plane = select(0u, tile.y, table_job.planes > 1u);
    walk::enter(tile);
    table::open(thread_index, 0u, 0u);
    workgroupBarrier();
    let quads = iterations_in(tile) * BATCH;
    var held = Held(table_job.groups, 0u, empty_state());
    for (var nth = 0u; nth < quads; nth++) {
        let first = nth - nth % NEIGHBOURS;
        let quad = first * THREADS + thread_index * min(NEIGHBOURS, quads - first) + nth - first;
        add_quad(walk::read_quad(tile, quad, walk::is_whole(tile)), plane, &held);
    }
    add_state(held.group, plane, held.state);
    workgroupBarrier();
    table::close(thread_index);
}
