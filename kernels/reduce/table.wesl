// A workgroup's table of states, to which its threads add in the order of their ranks. It is in a
// storage buffer. In workgroup memory it would let too few workgroups run at once: the means of 576
// labels took a third longer.
//
// The threads that hand in a state for one place are *peers*. They find each other through the bits
// that they set in that place's *bucket*, so timing changes nothing. In each *row* of eight ranks
// the first peer folds the later ones. Then the first of all folds the rows, and adds to the table.

import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::walks::batch::THREADS;

const NONE = 0xffffffffu;
const BUCKETS: u32 = constants::BUCKETS;
// A bucket has a bit for each thread, in at most four words.
const PEER_WORDS = (THREADS + 31u) / 32u;

var<workgroup> buckets: array<atomic<u32>, BUCKETS * PEER_WORDS>;
var<workgroup> handed_states: array<State, THREADS>;
var<workgroup> handed_places: array<u32, THREADS>;

var<private> first_slot: u32 = 0u;

// Every thread must call this. It clears the table, which is `places` partials from `slot` on.
fn open(rank: u32, slot: u32, places: u32) {
    first_slot = slot;
    for (var bucket = rank; bucket < BUCKETS; bucket += THREADS) {
        empty_bucket(bucket);
    }
    for (var place = rank; place < places; place += THREADS) {
        state_words::write_partial(slot + place, empty_state());
    }
    storageBarrier();
    workgroupBarrier();
}

fn empty_bucket(bucket: u32) {
    atomicStore(&buckets[bucket], 0u);
    if PEER_WORDS > 1u { atomicStore(&buckets[1u % PEER_WORDS * BUCKETS + bucket], 0u); }
    if PEER_WORDS > 2u { atomicStore(&buckets[2u % PEER_WORDS * BUCKETS + bucket], 0u); }
    if PEER_WORDS > 3u { atomicStore(&buckets[3u % PEER_WORDS * BUCKETS + bucket], 0u); }
}

fn peer_word(bucket: u32, word: u32) -> u32 {
    if word >= PEER_WORDS {
        return 0u;
    }
    return atomicLoad(&buckets[word * BUCKETS + bucket]);
}

// The least rank among the peers, or NONE if there are none.
fn first_of(peers: vec4u) -> u32 {
    let ranks = firstTrailingBit(peers) | vec4(0u, 32u, 64u, 96u);
    return min(min(ranks.x, ranks.y), min(ranks.z, ranks.w));
}

// The bits of the row that has this rank.
fn row_of(rank: u32) -> vec4u {
    return select(vec4u(), vec4(0xffu << (rank & 24u)), vec4(rank / 32u) == vec4(0u, 1u, 2u, 3u));
}

fn fold_row(own: State, peers: vec4u, rank: u32) -> State {
    var state = own;
    let row = peers & row_of(rank);
    var bits = row.x | row.y | row.z | row.w;
    if firstTrailingBit(bits) == rank % 32u && countOneBits(bits) > 1u {
        for (bits &= bits - 1u; bits != 0u; bits &= bits - 1u) {
            state = combine_states(state, handed_states[rank / 32u * 32u + firstTrailingBit(bits)]);
        }
        handed_states[rank] = state;
    }
    return state;
}

fn fold_rows(first_row: State, peers: vec4u, rank: u32) -> State {
    var state = first_row;
    var later = peers & ~row_of(rank);
    while any(later != vec4u()) {
        let next = first_of(later);
        state = combine_states(state, handed_states[next]);
        later &= ~row_of(next);
    }
    return state;
}

// Every thread must call this, with NONE if it has nothing, and a barrier must follow. It returns
// false if another place had the bucket. The state must then be handed in again.
fn hand_in(place: u32, own: State, rank: u32) -> bool {
    let bucket = place % BUCKETS;
    handed_places[rank] = place;
    if place != NONE {
        atomicOr(&buckets[rank / 32u * BUCKETS + bucket], 1u << (rank % 32u));
    }
    workgroupBarrier();
    let peers = vec4(peer_word(bucket, 0u), peer_word(bucket, 1u), peer_word(bucket, 2u), peer_word(bucket, 3u));
    let first = first_of(peers);
    let is_taken = handed_places[first % THREADS] == place;
    var state = own;
    if !is_taken {
        state = empty_state();
    }
    handed_states[rank] = state;
    workgroupBarrier();
    state = fold_row(state, peers, rank);
    workgroupBarrier();
    if first == rank {
        empty_bucket(bucket);
        let slot = first_slot + place;
        let earlier = state_words::read_kept(slot);
        state_words::write_partial(slot, combine_states(earlier, fold_rows(state, peers, rank)));
    }
    storageBarrier();
    return is_taken;
}
