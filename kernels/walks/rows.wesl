// Walks an image in source order, as one long run. Each row starts a new quad.
// Tiles are consecutive along x. A tile's z skips that many rows.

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
    return false;
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let nth = tile.x * rows.tile_quads + quad;
    let passed = nth / rows.row_quads;
    let row = rows.first_row + tile.z + passed;
    let x = (nth - passed * rows.row_quads) * 4u + vec4u(0u, 1u, 2u, 3u);
    let z = row / rows.size.y;
    let y = row - z * rows.size.y;
    return Quad(
        source::fetch(Coordinates(x, vec4(y), vec4(z)), false),
        rows.first_index + z * rows.layer_pitch + y * rows.row_pitch + x,
        (x < vec4(rows.size.x)) & vec4(nth < rows.run_quads),
    );
}
