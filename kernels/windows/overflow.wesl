// A second round for a tile in which a mean's total is not finite, with every number shrunk.
// Only those totals are stored again, so that a huge element changes no window that lacks it.
//
// Buffers of states have twice their slots. The second half holds the shrunk total wherever
// the first half's is not finite.

import gpureduce::element::real_is_finite;
import gpureduce::ops::window_mean::is_shrunk;

// A bit for each of the thread's places that needs the second round.
var<private> overflowed: u32 = 0u;
var<workgroup> any_overflowed: atomic<u32>;
var<workgroup> repeats: u32;

// Before the first barrier.
fn begin(thread_index: u32) {
    if thread_index == 0u {
        atomicStore(&any_overflowed, 0u);
    }
}

// Whether this round stores the total of the thread's nth place.
fn stores(nth: u32, total: op::Acc) -> bool {
    if is_shrunk {
        return (overflowed & (1u << nth)) != 0u;
    }
    overflowed |= u32(!real_is_finite(total)) << nth;
    return true;
}

// Starts the second round, if the tile needs one. Every thread must call this.
fn goes_again(thread_index: u32) -> bool {
    if overflowed != 0u {
        atomicStore(&any_overflowed, 1u);
    }
    workgroupBarrier();
    if thread_index == 0u {
        repeats = atomicLoad(&any_overflowed);
    }
    is_shrunk = true;
    return workgroupUniformLoad(&repeats) != 0u;
}
