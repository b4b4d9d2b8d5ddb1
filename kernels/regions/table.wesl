// The regions, clipped to a chunk of the source. Each is cut into one or more *tiles* of about one
// size, which are numbered through all regions. So the work is in proportion to what the regions cover.

import gpureduce::grid::ROW;

struct Region { start: vec3u, first_tile: u32, extent: vec3u, tiles: u32 }

struct RegionsJob {
    count: u32,
    // The index of the chunk's first element, and what a step along x, y and z adds.
    first_index: u32,
    index_steps: vec3u,
    // A quad is 2×2 neighbours, or four in a row. These are its width and height, as powers of two.
    quad_shifts: vec2u,
    // Where a quad's four elements are within the quad.
    quad_x: vec4u,
    quad_y: vec4u,
}

var<uniform> regions_job: RegionsJob;
@if(WRITES_REGIONS) var<storage, read_write> regions: array<Region>;
@else var<storage, read> regions: array<Region>;

// How many quads a region has along each axis.
fn quads_along(extent: vec3u) -> vec3u {
    let shifts = vec3(regions_job.quad_shifts, 0u);
    return (extent >> shifts) + vec3u(extent != (extent >> shifts) << shifts);
}

fn quads_in(extent: vec3u) -> u32 {
    let quads = quads_along(extent);
    return quads.x * quads.y * quads.z;
}

// A grid's y is the plane, so its z takes the workgroups that x cannot hold.
fn number_in_grid(id: vec3u) -> u32 {
    return id.z * ROW + id.x;
}
