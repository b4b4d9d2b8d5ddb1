// Folds a tile into a state for each label, with any operator, and to the same bits on every run.
//
// Each workgroup has a *table* of states to itself, and a later dispatch merges the tables. A thread
// folds a *streak* of elements with one label in its registers. When a batch has another label for
// any thread, the workgroup takes a *turn*: those threads hand their streaks in to the table, and
// start new ones. See reduce/table.wesl.

import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::fold::thread::fold_batch;
import gpureduce::reduce::table;
import gpureduce::reduce::table::NONE;
import gpureduce::walks::batch::{BATCH, Batch, THREADS, read_batch};
import gpureduce::walks::quad::Quad;

struct LabelsJob {
    // How many tiles the window has along each axis.
    tiles: vec3u,
    // The tile of workgroup 0, counted through the window.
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

// A key is a place with some bits flipped. Each thread flips others, so that the threads take their
// labels in different orders, and fewer meet in one turn.
struct Streak { key: u32, state: State }

// The key of a thread that has no streak. It is above every place's key, and below those of NONE.
const NO_STREAK = 0x80000000u;

// Folds a batch one label at a time, and returns the streak that is still open. Every thread must
// call this. A batch has at most four quads here; in a shorter one, `% BATCH` names some twice.
fn fold_in_turns(
    earlier: Streak, batch: Batch, places: array<vec4u, 4>, ends_streaks: bool, rank: u32, ballot: ptr<function, u32>,
) -> Streak {
    let flips = vec4(rank * 0x2c5u % 1024u);
    var left = array(places[0] ^ flips, places[1] ^ flips, places[2] ^ flips, places[3] ^ flips);
    var streak = earlier;
    if streak.key == NO_STREAK {
        streak.key = least(left);
    }
    var takes_turn = true;
    while takes_turn {
        var chosen = batch;
        chosen[0].inside = left[0] == vec4(streak.key);
        chosen[1 % BATCH].inside = left[1] == vec4(streak.key);
        chosen[2 % BATCH].inside = left[2] == vec4(streak.key);
        chosen[3 % BATCH].inside = left[3] == vec4(streak.key);
        streak.state = combine_states(streak.state, fold_batch(chosen));
        left = array(without(left[0], streak.key), without(left[1], streak.key), without(left[2], streak.key), without(left[3], streak.key));
        let next = least(left);
        let ends = (streak.key != NO_STREAK) & (ends_streaks | (next != NO_STREAK));
        takes_turn = does_any(ends, ballot);
        if takes_turn {
            if table::hand_in(select(NONE, streak.key ^ flips.x, ends), streak.state, rank) & ends {
                streak = Streak(next, empty_state());
            }
        }
    }
    return streak;
}

fn without(keys: vec4u, key: u32) -> vec4u {
    return select(keys, vec4(NONE), keys == vec4(key));
}

fn least(keys: array<vec4u, 4>) -> u32 {
    let four = min(min(keys[0], keys[1]), min(keys[2], keys[3]));
    return min(min(four.x, four.y), min(min(four.z, four.w), NO_STREAK));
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
    table::open(rank, workgroup.x * states + first, min(labels_job.own_states, states - first));
    var ballot = 0u;
    var streak = Streak(NO_STREAK, empty_state());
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
        @if(IN_ORDER) let ends_streaks = true;
        @else let ends_streaks = trip == trips - 1u;
        streak = fold_in_turns(streak, batch, places, ends_streaks, rank, &ballot);
    }
}
