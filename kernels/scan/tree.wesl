// A tree of tile totals in a buffer, from which any tile can find the fold of all tiles before it.
//
// The *nodes* of level 0 are the tiles' totals, and each node above folds 32 nodes of the level below. Write
// a tile's number in base 32: each digit says how many nodes of that level come before the tile. Which states
// are combined never depends on timing, so every run gives the same bits, and a float sum's error grows with
// the logarithm of the length.

import gpureduce::fold::tile_states;
import gpureduce::fold::state::{State, combine_states, empty_state};
import gpureduce::scan::job::scan_job;
import gpureduce::scan::span::Span;
import gpureduce::scan::workgroup::{THREADS, scan_workgroup};

const DIGIT_BITS = 5u;
const RADIX = 1u << DIGIT_BITS;
const NONE = 0xffffffffu;

struct Node { level: u32, index: u32 }

// Each line is scanned on its own, and has a tree.
var<private> line: u32 = 0u;
var<private> retries: u32 = 0u;

fn slot_of(node: Node) -> u32 {
    let slots = 2u * scan_job.tiles;
    return (line + 1u) * slots - (slots >> node.level) + node.index;
}

fn pack(node: Node) -> u32 {
    return node.index * 8u + node.level;
}

fn unpack(packed: u32) -> Node {
    return Node(packed % 8u, packed / 8u);
}

fn post(node: Node, state: State, thread_index: u32) {
    if thread_index == 0u {
        state_words::send(slot_of(node), state);
    }
}

struct Gathered {
    state: State,
    // A packed node that this thread gave up on, which makes `state` meaningless, or NONE.
    late: u32,
}

fn look_for(node: Node) -> Gathered {
    tile_states::stale = false;
    let state = state_words::receive(slot_of(node));
    @if(SINGLE_PASS) return Gathered(state, select(NONE, pack(node), tile_states::stale));
    @else return Gathered(state, NONE);
}

// The loop tests at its head: Mesa 22 loses values that threads set just before they leave a loop
// at different times.
fn receive(node: Node) -> Gathered {
    var received = look_for(node);
    @if(SINGLE_PASS) while received.late != NONE && retries < scan_job.patience {
        retries++;
        received = look_for(node);
    }
    return received;
}

// For a node above level 0, the fold of its children. For a tile, the fold of all tiles before it. Every
// thread must call this, and every thread gets the state.
fn gather(wanted: Node, thread_index: u32) -> Gathered {
    let is_tile = wanted.level == 0u;
    let places = select(1u, scan_job.levels, is_tile) * RADIX;
    let each = (places + THREADS - 1u) / THREADS;
    var own = Gathered(empty_state(), NONE);
    for (var place = thread_index * each; place < min((thread_index + 1u) * each, places); place++) {
        let level = select(wanted.level, scan_job.levels - place / RADIX, is_tile) - 1u;
        let end = select((wanted.index + 1u) * RADIX, wanted.index >> (level * DIGIT_BITS), is_tile);
        let first = select(wanted.index, end / RADIX, is_tile) * RADIX;
        if first + place % RADIX < end {
            let next = receive(Node(level, first + place % RADIX));
            @if(CAPPED) subtrees[place] = next.state;
            own = Gathered(combine_states(own.state, next.state), min(own.late, next.late));
        }
    }
    @if(CAPPED) {
        fold_subtrees(places, thread_index);
        return Gathered(subtrees[RADIX - 1u], own.late);
    }
    @else return Gathered(scan_workgroup(own.state, thread_index).total, own.late);
}

// With CAPPED, a tile must compute its end to the very bits with which the next tile starts. So nodes are
// folded in pairs, as a binary tree, and each entry here ends up with the largest subtree that ends at the
// entry.
var<workgroup> subtrees: array<State, constants::SUBTREES>;

fn fold_subtrees(places: u32, thread_index: u32) {
    for (var size = 1u; size < RADIX; size *= 2u) {
        workgroupBarrier();
        for (var last = (2u * thread_index + 2u) * size - 1u; last < places; last += 2u * THREADS * size) {
            subtrees[last] = combine_states(subtrees[last - size], subtrees[last]);
        }
    }
    workgroupBarrier();
}

// A tile's span, after `gather` has given `before` for the tile. With CAPPED, it uses `subtrees` instead of
// `before`.
fn span_of(tile: u32, before: State, total: State) -> Span {
    @if(CAPPED) {
        var span = Span(empty_state(), total, total);
        // Each bit of the tile's number stands for one subtree that comes before it.
        for (var bits = tile; bits != 0u; bits &= bits - 1u) {
            let level = firstTrailingBit(bits) / DIGIT_BITS;
            let earlier = subtrees[(scan_job.levels - 1u - level) * RADIX + (bits >> (level * DIGIT_BITS)) % RADIX - 1u];
            span = Span(combine_states(earlier, span.start), total, combine_states(earlier, span.end));
        }
        return span;
    }
    @else return Span(before, total, State());
}
