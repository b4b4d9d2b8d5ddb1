// Builds the tree of tile totals (tree.wesl) within the dispatch that reads it.
//
// The workgroup that posts a node's last child posts the node too. That waits only for the node's other
// children, so no chain of waiting runs along the source. A node that some tile needs is posted in every run,
// by another workgroup if need be, since the tags of tile states would otherwise fall out of step.

import gpureduce::fold::state::State;
import gpureduce::scan::tree::{NONE, Node, RADIX, gather, post, unpack};

var<workgroup> first_late: atomic<u32>;

// A barrier must follow.
fn forget_late(thread_index: u32) {
    if thread_index == 0u {
        atomicStore(&first_late, NONE);
    }
}

fn wanted_after(posted: Node, own_tile: u32) -> Node {
    var wanted = Node(0u, own_tile);
    if posted.index % RADIX == RADIX - 1u {
        wanted = Node(posted.level + 1u, posted.index / RADIX);
    }
    return wanted;
}

// Every thread must call this, after the workgroup has posted the total of `posted_tile`. It returns a tile
// whose total has not arrived. Or it returns NONE, and sets `before` to the fold of the tiles before
// `own_tile`. `before` is not returned in a struct with the tile, since barriers depend on the tile, which
// must be uniform.
fn look_back(posted_tile: u32, own_tile: u32, thread_index: u32, before: ptr<function, State>) -> u32 {
    var wanted = wanted_after(Node(0u, posted_tile), own_tile);
    var late_tile = NONE;
    loop {
        // Lets the workgroup see the node that it has just posted. Polling before that has landed is also
        // much slower.
        storageBarrier();
        let gathered = gather(wanted, thread_index);
        if gathered.late != NONE {
            atomicMin(&first_late, gathered.late);
        }
        let late = workgroupUniformLoad(&first_late);
        if late != NONE {
            forget_late(thread_index);
            wanted = unpack(late);
            if wanted.level == 0u {
                late_tile = wanted.index;
                break;
            }
        } else if wanted.level == 0u {
            *before = gathered.state;
            break;
        } else {
            post(wanted, gathered.state, thread_index);
            wanted = wanted_after(wanted, own_tile);
        }
    }
    return late_tile;
}
