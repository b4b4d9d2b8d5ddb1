// Walks an image that is cut into boxes, each of which is a line of reduce/assignment.wesl.
// Reducing along an axis is the case of boxes that span that axis, and are one texel thick otherwise.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::reduce::assignment::places_of;
import gpureduce::walks::quad::Quad;

struct Boxes {
    size: vec3u,
    first_index: u32,
    // The last box on each axis takes all that is left, be it less or more than this.
    box_size: vec3u,
    counts: vec3u,
    // How many quads the largest box has on each axis, and the texels that a quad spans.
    quads: vec3u,
    quad_size: vec3u,
    // Where a quad's four texels are within it.
    quad_x: vec4u,
    quad_y: vec4u,
    quad_z: vec4u,
    index_steps: vec3u,
}

var<uniform> boxes: Boxes;

var<private> start: vec3u;
var<private> extent: vec3u;

// FLAT says that there is one layer, which saves a division.
fn unravelled(nth: u32, counts: vec3u) -> vec3u {
    let row = nth / counts.x;
    @if(FLAT) let layer = 0u;
    @else let layer = row / counts.y;
    return vec3(nth - row * counts.x, row - layer * counts.y, layer);
}

fn enter(block: vec3u) {
    let own = unravelled(block.y, boxes.counts);
    start = own * boxes.box_size;
    extent = select(boxes.box_size, boxes.size - start, own + 1u == boxes.counts);
    source::enter(0u);
}

fn is_whole(block: vec3u) -> bool {
    return false;
}

fn read_quad(block: vec3u, quad: u32, whole: bool) -> Quad {
    let corner = unravelled(places_of(block, quad).x / 4u, boxes.quads) * boxes.quad_size;
    let x = corner.x + boxes.quad_x;
    let y = corner.y + boxes.quad_y;
    let z = corner.z + boxes.quad_z;
    let at = Coordinates(start.x + x, start.y + y, start.z + z);
    let steps = boxes.index_steps;
    return Quad(
        source::fetch(at, false),
        boxes.first_index + at.x * steps.x + at.y * steps.y + at.z * steps.z,
        (x < vec4(extent.x)) & (y < vec4(extent.y)) & (z < vec4(extent.z)),
    );
}
