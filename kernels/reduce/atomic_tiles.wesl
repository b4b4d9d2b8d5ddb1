// Combines each element with the accumulator of its group. A cell belongs to one channel of one group.
//
// Atomics on one address queue up. So the elements of a quad that are in its first element's group are folded
// first, and added together.

import gpureduce::fold::lift::{fold_quad, keys_of, lift_nth};
import gpureduce::fold::state::State;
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

fn add_quad(quad: Quad, plane: u32) {
    let groups = keys_of(quad, table_job.groups);
    var joined = quad;
    joined.inside = groups == groups.xxxx;
    add_state(groups.x, plane, fold_quad(joined));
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
    let quads = iterations_in(tile) * BATCH * THREADS;
    for (var quad = thread_index; quad < quads; quad += THREADS) {
        add_quad(walk::read_quad(tile, quad, walk::is_whole(tile)), plane);
    }
    workgroupBarrier();
    table::close(thread_index);
}
