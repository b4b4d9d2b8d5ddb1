// Folds a tile into a state for each label, with any operator, and to the same bits on every run.
//
// Each workgroup has a *table* of states to itself, and a later dispatch merges the tables. A thread
// reads a batch, then takes one *turn* for each label in it: it folds its elements of that label,
// and hands the state in. See reduce/table.wesl.

import gpureduce::fold::thread::fold_batch;
import gpureduce::reduce::table;
import gpureduce::reduce::table::NONE;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

struct LabelsJob {
    // Of the window, and the number among them of workgroup 0's.
    tiles: vec3u,
    first_tile: u32,
    trips: u32,
    groups: u32,
    // A table has a state for each line of each group.
    lines: u32,
    // Large tables are few. So several workgroups read each tile, each for this many states.
    own_states: u32,
}

var<uniform> labels_job: LabelsJob;

var<workgroup> votes: atomic<u32>;

// Every thread must call this, and every thread gets the answer. The count of calls is passed in,
// since a private variable is not known to be uniform.
fn does_any(wants: bool, ballot: ptr<function, u32>) -> bool {
    *ballot += 1u;
    if wants {
        atomicStore(&votes, *ballot);
    }
    return workgroupUniformLoad(&votes) == *ballot;
}

// For each element, its place among this workgroup's states, or NONE.
fn places_of(quad: Quad, line: u32, first_state: u32) -> vec4u {
    let x = quad.channels[0];
    let groups = vec4(selection::label(x[0]), selection::label(x[1]), selection::label(x[2]), selection::label(x[3]));
    let places = groups * labels_job.lines + line - first_state;
    let counts = quad.inside & (groups < vec4(labels_job.groups)) & (places < vec4(labels_job.own_states));
    return select(vec4(NONE), places, counts);
}

// If the order matters, the threads take one element each, and those are consecutive.
fn read_trip(tile: vec3u, rank: u32, trip: u32) -> Batch {
    @if(IN_ORDER) {
        let element = trip * THREADS + rank;
        var quad = walk::read_quad(tile, element / 4u, false);
        quad.inside &= vec4(element % 4u) == vec4(0u, 1u, 2u, 3u);
        return Batch(quad);
    }
    @else {
        @if(UNMASKED_TILES) if walk::is_whole(tile) {
            return read_batch(tile, rank, trip, labels_job.trips, true);
        }
        return read_batch(tile, rank, trip, labels_job.trips, false);
    }
}

// The remainders name some quads of a short batch twice. A batch has at most four quads here.
fn fold_by_place(batch: Batch, places: array<vec4u, 4>, rank: u32, ballot: ptr<function, u32>) {
    // The threads take their labels in different orders, so that fewer meet at one place.
    let salt = rank * 0x2c5u % 1024u;
    var left = array(places[0] ^ vec4(salt), places[1] ^ vec4(salt), places[2] ^ vec4(salt), places[3] ^ vec4(salt));
    var next = least(left);
    while does_any(next < NONE / 2u, ballot) {
        var chosen = batch;
        chosen[0].inside = left[0] == vec4(next);
        chosen[1 % BATCH].inside = left[1] == vec4(next);
        chosen[2 % BATCH].inside = left[2] == vec4(next);
        chosen[3 % BATCH].inside = left[3] == vec4(next);
        if table::hand_in(select(NONE, next ^ salt, next < NONE / 2u), fold_batch(chosen), rank) {
            left = array(without(left[0], next), without(left[1], next), without(left[2], next), without(left[3], next));
            next = least(left);
        }
    }
}

fn without(keys: vec4u, key: u32) -> vec4u {
    return select(keys, vec4(NONE), keys == vec4(key));
}

fn least(keys: array<vec4u, 4>) -> u32 {
    let four = min(min(keys[0], keys[1]), min(keys[2], keys[3]));
    return min(min(four.x, four.y), min(four.z, four.w));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let nth = labels_job.first_tile + workgroup.x;
    let row = nth / labels_job.tiles.x;
    let tile = vec3(nth % labels_job.tiles.x, row % labels_job.tiles.y, row / labels_job.tiles.y);
    let line = select(0u, tile.y, labels_job.lines > 1u);
    let states = labels_job.groups * labels_job.lines;
    let first = workgroup.y * labels_job.own_states;
    walk::enter(tile);
    atomicStore(&votes, 0u);
    table::open(rank, workgroup.x * states + first);
    var ballot = 0u;
    @if(IN_ORDER) let trips = 4u * labels_job.trips;
    @else let trips = labels_job.trips;
    for (var trip = 0u; trip < trips; trip++) {
        let batch = read_trip(tile, rank, trip);
        let places = array(
            places_of(batch[0], line, first),
            places_of(batch[1 % BATCH], line, first),
            places_of(batch[2 % BATCH], line, first),
            places_of(batch[3 % BATCH], line, first),
        );
        fold_by_place(batch, places, rank, &ballot);
    }
    table::close(rank, states);
}
