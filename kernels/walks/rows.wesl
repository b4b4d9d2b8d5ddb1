// Walks an image in source order, as one long run. Each row starts a new quad.
// Tiles are consecutive along x. A tile's z skips that many rows. With ONE_LAYER the image has no layers.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::walks::quad::Quad;

struct Rows {
    size: vec2u,
    first_index: u32,
    // What a row, and a layer, add to the index.
    row_pitch: u32,
    layer_pitch: u32,
    // Where the run starts, counted through the layers.
    first_row: u32,
    run_quads: u32,
    row_quads: u32,
    tile_quads: u32,
}

var<uniform> rows: Rows;

fn enter(tile: vec3u) {
    source::enter(0u);
}

fn is_whole(tile: vec3u) -> bool {
    return (rows.size.x % 4u == 0u) & (tile.x < rows.run_quads / rows.tile_quads);
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let width = 4u * rows.row_quads;
    // With INTERLEAVED, neighbouring threads have neighbouring texels, which a GPU fetches together.
    @if(INTERLEAVED) let first = 4u * tile.x * rows.tile_quads + quad;
    @else let first = 4u * (tile.x * rows.tile_quads + quad);
    @if(INTERLEAVED) let ahead = vec4(0u, 1u, 2u, 3u) * rows.tile_quads;
    @else const ahead = vec4(0u, 1u, 2u, 3u);
    // `ahead / width` is the same for every quad, so each quad costs only the division of `first`.
    @if(INTERLEAVED) let wraps = vec4u(first % width + ahead % width >= vec4(width));
    @if(INTERLEAVED) let passed = first / width + ahead / width + wraps;
    @else let passed = vec4(first / width);
    let x = first + ahead - passed * width;
    let row = rows.first_row + tile.z + passed;
    @if(ONE_LAYER) let z = vec4u();
    @else let z = row / rows.size.y;
    let y = row - z * rows.size.y;
    return Quad(
        source::fetch(Coordinates(x, y, z), false),
        rows.first_index + z * rows.layer_pitch + y * rows.row_pitch + x,
        vec4(whole) | ((x < vec4(rows.size.x)) & ((first + ahead) / 4u < vec4(rows.run_quads))),
    );
}
