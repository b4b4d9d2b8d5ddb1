// One *pass* of a moving window: along x, along y, or both, in each layer of an array.
// A workgroup loads a tile into its memory, slides the window there, and stores the tile's outputs.
// A pass reads the source, or with STATES what an earlier pass has left.
//
// A *long* window does not fit a tile. Its axis is cut into *periods* of its own length, and each
// period alike into *cells*. A window is then the end of one cell, a *middle* of whole cells, and the
// start of the same cell of the next period. So a tile takes that cell of consecutive periods, each
// followed by its middle as one more element, and slides a window as long as one such *piece*.
// Earlier passes find the cells' totals, and the middles as windows over those.

import gpureduce::windows::blocks::slide;
import gpureduce::windows::job::{enter, slide_job};
import gpureduce::windows::overflow;
import gpureduce::windows::transfer::{load_tile, store_tile};

fn slide_tile() {
    load_tile();
    // Along x first, so that elements are combined in source order.
    for (var axis = 0u; axis < 2u; axis++) {
        let size = select(slide_job.tile_window.x, slide_job.tile_window.y, axis == 1u);
        if size > 1u {
            slide(select(1u, slide_job.tile_width, axis == 1u), size);
        }
    }
    store_tile();
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    enter(thread_index, slide_job.first_tile + id);
    @if(KNOWN_COUNT && !BOUNDED) {
        overflow::begin(thread_index);
        for (var round = 0u; round < 2u; round++) {
            slide_tile();
            if !overflow::goes_again(thread_index) {
                break;
            }
        }
    }
    @else slide_tile();
}
