// Posts one level of the tree of totals, with a workgroup for each node, ahead of scan_tiles.wesl.

import gpureduce::fold::tile::fold_job;
import gpureduce::scan::job::scan_job;
import gpureduce::scan::tree::{Node, gather, post, segment};
import gpureduce::scan::workgroup::THREADS;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) rank: u32, @builtin(workgroup_id) workgroup: vec3u) {
    let place = fold_job.first_tile + workgroup;
    let node = Node(scan_job.level, fold_job.first_slot + place.x);
    segment = place.y;
    gpureduce::position::index_high = source::high_index();
    if node.level == 0u {
        post(node, tile::take_up(place, rank).total, rank);
    } else {
        post(node, gather(node, rank).state, rank);
    }
}
