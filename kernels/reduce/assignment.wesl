// Assigns threads to the elements of a reduction with many results.
//
// A *line* is the elements that go into one result, and a *place* is an element's number in its line. Each
// line is cut into tiles, and a workgroup takes the same tile of several lines. The threads on one line are
// its *lanes*.
//
// A thread's elements are its *block*, which is given by its first place and its line. A block is folded as
// if it were the tile of a workgroup of one thread. So in these kernels THREADS is 1, and WORKGROUP is the
// real size.

struct LinesJob {
    // What to add to a workgroup's id. It is not zero when the work takes several dispatches.
    first_workgroup: vec2u,
    lines: u32,
    lines_per_workgroup: u32,
    lanes: u32,
    // Whether neighbouring threads are on one line (rows) or on neighbouring lines (columns).
    lanes_adjoin: u32,
    iterations: u32,
    line_length: u32,
    // How many places lie from one tile to the next, and likewise for lanes, a thread's quads, and a quad's
    // elements.
    tile_step: u32,
    lane_step: u32,
    quad_step: u32,
    element_step: u32,
}

var<uniform> lines_job: LinesJob;

fn block_of(tile: u32, line: u32, lane: u32) -> vec3u {
    return vec3(tile * lines_job.tile_step + lane * lines_job.lane_step, line, 0u);
}

fn places_of(block: vec3u, quad: u32) -> vec4u {
    return block.x + quad * lines_job.quad_step + vec4u(0u, 1u, 2u, 3u) * lines_job.element_step;
}

fn is_inside(places: vec4u) -> vec4<bool> {
    return places < vec4(lines_job.line_length);
}
