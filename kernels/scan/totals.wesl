// Posts one level of the tree of totals, with a workgroup for each node, ahead of scan/tiles.wesl.

import gpureduce::scan::job::{may_return, scan_job, slot_of_tile};
import gpureduce::scan::tree::{Node, gather, post, line};
import gpureduce::scan::workgroup::THREADS;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let place = scan_job.first_tile + workgroup;
    let node = Node(scan_job.level, slot_of_tile(place));
    line = place.y;
    walk::enter(place);
    if node.level == 0u {
        @if(ENDS_EARLY) if may_return(place, thread_index) {
            return;
        }
        post(node, tile::load_tile(place, thread_index).total, thread_index);
    } else {
        post(node, gather(node, thread_index).state, thread_index);
    }
}
