// Walks a run of an array's elements, in order. Tiles are consecutive along x, and a tile's y is
// its line. An element's index counts along its line.

import gpureduce::inputs::spots::along_line;
import gpureduce::walks::quad::Quad;

struct Run {
    // The first quad starts this many elements early, so that quads suit wide loads.
    lead: u32,
    length: u32,
    tile_quads: u32,
    // The tiles from the first up to the second are whole.
    whole_tiles: vec2u,
    // The index of the first element: the low word, then the high one.
    first_index: vec2u,
}

var<uniform> run: Run;

fn enter(tile: vec3u) {
    gpureduce::position::index_high = run.first_index.y;
    source::enter(tile.y);
}

fn is_whole(tile: vec3u) -> bool {
    return tile.x >= run.whole_tiles.x && tile.x < run.whole_tiles.y;
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let x = (tile.x * run.tile_quads + quad) * 4u - run.lead + vec4u(0u, 1u, 2u, 3u);
    return Quad(
        source::fetch(along_line(x), whole),
        run.first_index.x + x,
        vec4(whole) | ((x < vec4(run.length)) & vec4(quad < run.tile_quads)),
    );
}
