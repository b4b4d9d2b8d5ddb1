// Walks one tile of a region (regions/table.wesl). `tile.x` and `tile.z` give the tile's number, and `tile.y`
// the plane. Tiles differ in size, so a kernel asks `iterations` how long to go on.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::regions::table::{number_in_grid, quads_along, quads_in, regions, regions_job};
import gpureduce::walks::batch::{BATCH, THREADS};
import gpureduce::walks::quad::Quad;

// The region that the tile belongs to.
var<private> region: u32 = 0u;
var<private> start: vec3u;
var<private> extent: vec3u;
// Of the region's quads, the walk takes `quads`, from `first_quad`, `quad_step` apart.
var<private> first_quad: u32 = 0u;
var<private> quads: u32 = 0u;
var<private> quad_step: u32 = 1u;

fn ceil_div(a: u32, b: u32) -> u32 {
    return a / b + u32(a % b != 0u);
}

// Cuts the quads into `runs` equal runs, and keeps only the `nth`.
fn keep_run(nth: u32, runs: u32) {
    let each = ceil_div(quads, runs);
    let skipped = select(quads, min(nth * each, quads), nth < runs);
    first_quad += skipped;
    quads = min(quads - skipped, each);
}

fn enter(tile: vec3u) {
    let number = number_in_grid(tile);
    region = 0u;
    for (var step = 1u << firstLeadingBit(regions_job.count); step > 0u; step /= 2u) {
        let later = min(region + step, regions_job.count - 1u);
        region = select(region, later, regions[later].first_tile <= number);
    }
    let own = regions[region];
    start = own.start;
    extent = own.extent;
    quads = quads_in(extent);
    keep_run(number - own.first_tile, own.tiles);
    source::enter(tile.y);
}

// For a kernel in which each thread walks by itself: keeps only the quads of one of `lanes` threads.
fn keep_lane(lane: u32, lanes: u32) {
    @if(IN_ORDER) keep_run(lane, lanes);
    @else {
        first_quad += lane;
        quads = ceil_div(max(quads, lane) - lane, lanes);
        quad_step = lanes;
    }
}

fn iterations() -> u32 {
    return ceil_div(quads, THREADS * BATCH);
}

fn is_whole(tile: vec3u) -> bool {
    return false;
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let along = max(quads_along(extent), vec3(1u));
    // A quad past the end repeats the first, whose texels are at hand.
    let nth = first_quad + select(0u, quad, quad < quads) * quad_step;
    let row = nth / along.x;
    @if(FLAT) let layer = 0u;
    @else let layer = row / along.y;
    let corner = vec2(nth - row * along.x, row - layer * along.y) << regions_job.quad_shifts;
    let x = corner.x + regions_job.quad_x;
    let y = corner.y + regions_job.quad_y;
    let at = Coordinates(start.x + x, start.y + y, vec4(start.z + layer));
    let steps = regions_job.index_steps;
    return Quad(
        source::fetch(at, false),
        regions_job.first_index + at.x * steps.x + at.y * steps.y + at.z * steps.z,
        (x < vec4(extent.x)) & (y < vec4(extent.y)) & vec4(quad < quads),
    );
}
