// Folds a tile into a state for each label, with any operator, and to the same bits on every run.
//
// Each workgroup has a *table* of states to itself, and a later dispatch merges the tables. A thread
// folds a *run* of elements with one label in its registers. When runs end, the workgroup *flushes*
// them: among the threads whose runs have one label, the first folds the others' states in the order
// of their ranks, and adds that to the table. Atomics only elect, so timing changes nothing.

import gpureduce::fold::cascade;
import gpureduce::fold::lift::lift_nth;
import gpureduce::fold::state::{State, combine_four, combine_states, empty_state};
import gpureduce::walks::quad::Quad;

const THREADS: u32 = constants::THREADS;
const BUCKETS: u32 = constants::BUCKETS;
const PEER_WORDS = (THREADS + 31u) / 32u;
const NONE = 0xffffffffu;
// A run ends after so many trips at the latest, which keeps a float sum accurate.
const LONGEST_RUN = 8u;

struct LabelsJob {
    // Of the window, and the number among them of workgroup 0's.
    tiles: vec3u,
    first_tile: u32,
    trips: u32,
    groups: u32,
    // A table has a state for each line of each group.
    lines: u32,
}

var<uniform> labels_job: LabelsJob;

// With SMALL_TABLE, the table stays here until the tile is done.
@if(SMALL_TABLE) var<workgroup> table: array<State, constants::TABLE_STATES>;
var<workgroup> ended_labels: array<u32, THREADS>;
var<workgroup> ended_states: array<State, THREADS>;
// For the labels that fall in each bucket: THREADS less the first thread's rank, or 0.
var<workgroup> leaders: array<atomic<u32>, BUCKETS>;
// For each leader, a bit for each other thread with its label.
var<workgroup> peers: array<atomic<u32>, THREADS * PEER_WORDS>;
var<workgroup> votes: atomic<u32>;

var<private> table_start: u32 = 0u;

// Every thread must call this, and every thread gets the answer. The count of calls is passed in,
// since a private variable is not known to be uniform.
fn does_any(wants: bool, ballot: ptr<function, u32>) -> bool {
    *ballot += 1u;
    if wants {
        atomicStore(&votes, *ballot);
    }
    return workgroupUniformLoad(&votes) == *ballot;
}

// For a leader. It leaves the bits clear.
fn with_peers(own: State, rank: u32) -> State {
    var total = own;
    for (var word = rank / 32u; word < PEER_WORDS; word++) {
        var bits = atomicExchange(&peers[word * THREADS + rank], 0u);
        if bits != 0u {
            var states = cascade::empty_cascade();
            while bits != 0u {
                states = cascade::append(states, ended_states[32u * word + firstTrailingBit(bits)]);
                bits &= bits - 1u;
            }
            total = combine_states(total, cascade::total(states));
        }
    }
    return total;
}

fn add_to_table(label: u32, state: State) {
    @if(SMALL_TABLE) table[label] = combine_states(table[label], state);
    @else {
        let slot = table_start + label;
        state_words::write_partial(slot, combine_states(state_words::read_kept(slot), state));
    }
}

// Every thread must call this, with NONE if its run goes on.
fn flush(label: u32, state: State, rank: u32, ballot: ptr<function, u32>) {
    var waits = label != NONE;
    ended_labels[rank] = label;
    ended_states[rank] = state;
    let bucket = label % BUCKETS;
    // Labels that share a bucket take turns.
    var may_wait = true;
    while may_wait {
        if waits {
            atomicMax(&leaders[bucket], THREADS - rank);
        }
        may_wait = does_any(waits, ballot);
        if may_wait {
            let leader = (THREADS - atomicLoad(&leaders[bucket])) % THREADS;
            let is_served = waits & (ended_labels[leader] == label);
            if is_served & (leader != rank) {
                atomicOr(&peers[rank / 32u * THREADS + leader], 1u << (rank % 32u));
            }
            waits &= !is_served;
            workgroupBarrier();
            if is_served & (leader == rank) {
                atomicStore(&leaders[bucket], 0u);
                add_to_table(label, with_peers(state, rank));
            }
            @if(!SMALL_TABLE) storageBarrier();
            workgroupBarrier();
            may_wait = labels_job.groups * labels_job.lines > BUCKETS;
        }
    }
}

struct Item { label: u32, state: State }

fn item_of(quad: Quad, k: u32, line: u32) -> Item {
    let group = selection::label(quad.channels[0][k]);
    let counts = quad.inside[k] & (group < labels_job.groups);
    var item = Item(NONE, empty_state());
    if counts {
        item = Item(group * labels_job.lines + line, lift_nth(quad, k));
    }
    return item;
}

// With IN_ORDER, the threads' first items are consecutive elements, then their second ones, and so on.
fn read_items(tile: vec3u, trip: u32, rank: u32) -> array<Item, 4> {
    let line = select(0u, tile.y, labels_job.lines > 1u);
    @if(IN_ORDER) {
        var items = array<Item, 4>();
        for (var k = 0u; k < 4u; k++) {
            let element = (4u * trip + k) * THREADS + rank;
            items[k] = item_of(walk::read_quad(tile, element / 4u, false), element % 4u, line);
        }
        return items;
    }
    @else {
        let quad = walk::read_quad(tile, trip * THREADS + rank, walk::is_whole(tile));
        return array(item_of(quad, 0u, line), item_of(quad, 1u, line), item_of(quad, 2u, line), item_of(quad, 3u, line));
    }
}

fn fold_tile(tile: vec3u, rank: u32) {
    let nothing = Item(NONE, empty_state());
    var run = nothing;
    var ballot = 0u;
    // One more trip, with no elements, ends the last runs.
    for (var trip = 0u; trip <= labels_job.trips; trip++) {
        var items = array(nothing, nothing, nothing, nothing);
        if trip < labels_job.trips {
            items = read_items(tile, trip, rank);
        }
        @if(IN_ORDER) let must_end = true;
        @else let must_end = (trip % LONGEST_RUN == LONGEST_RUN - 1u) | (trip == labels_job.trips);
        let labels = vec4(items[0].label, items[1].label, items[2].label, items[3].label);
        run.label = select(run.label, labels.x, run.label == NONE);
        if !does_any(must_end | any((labels != vec4(run.label)) & (labels != vec4(NONE))), &ballot) {
            run.state = combine_states(run.state, combine_four(items[0].state, items[1].state, items[2].state, items[3].state));
            continue;
        }
        for (var k = 0u; k < 4u; k++) {
            let item = items[0];
            @if(IN_ORDER) let ends = true;
            @else let ends = (must_end & (k == 0u)) | ((item.label != NONE) & (item.label != run.label));
            flush(select(NONE, run.label, ends), run.state, rank, &ballot);
            if ends {
                run = item;
            } else {
                run.state = combine_states(run.state, item.state);
            }
            // Indexing by `k` instead would move the items from registers to memory.
            items = array(items[1], items[2], items[3], nothing);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let nth = labels_job.first_tile + workgroup.x;
    let row = nth / labels_job.tiles.x;
    let tile = vec3(nth % labels_job.tiles.x, row % labels_job.tiles.y, row / labels_job.tiles.y);
    let states = labels_job.groups * labels_job.lines;
    table_start = workgroup.x * states;
    walk::enter(tile);
    // wgpu does not clear workgroup memory.
    for (var word = rank; word < max(BUCKETS, THREADS * PEER_WORDS); word += THREADS) {
        atomicStore(&leaders[word % BUCKETS], 0u);
        atomicStore(&peers[word % (THREADS * PEER_WORDS)], 0u);
    }
    atomicStore(&votes, 0u);
    @if(SMALL_TABLE) for (var label = rank; label < states; label += THREADS) {
        table[label] = empty_state();
    }
    workgroupBarrier();
    fold_tile(tile, rank);
    @if(SMALL_TABLE) for (var label = rank; label < states; label += THREADS) {
        state_words::write_partial(table_start + label, table[label]);
    }
}
