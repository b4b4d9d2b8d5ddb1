// Walks consecutive elements of an array, in order. A tile's x counts along a line, and its y is the line. An
// element's index counts along its line. With GATHERED, the elements are taken in the order of the indices in
// `gathered`.

import gpureduce::inputs::coordinates::along_line;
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
var<storage, read> gathered: array<u32>;

fn enter(tile: vec3u) {
    gpureduce::position::index_high = run.first_index.y;
    source::enter(tile.y);
}

fn is_whole(tile: vec3u) -> bool {
    return tile.x >= run.whole_tiles.x && tile.x < run.whole_tiles.y;
}

// With COUNTED, whether a tile lies past a length that only the GPU knows, and so selects nothing.
fn is_past_end(tile: vec3u) -> bool {
    return run.first_index.x + max(tile.x * run.tile_quads * 4u, run.lead) - run.lead >= selection::end();
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    // With INTERLEAVED, neighbouring threads have neighbouring elements, which suits stores of single words.
    @if(INTERLEAVED) let x = (tile.x * 4u + vec4u(0u, 1u, 2u, 3u)) * run.tile_quads + quad - run.lead;
    @else let x = (tile.x * run.tile_quads + quad) * 4u - run.lead + vec4u(0u, 1u, 2u, 3u);
    @if(GATHERED) let at = vec4(gathered[x.x], gathered[x.y], gathered[x.z], gathered[x.w]);
    @else let at = x;
    @if(GATHERED || INTERLEAVED) let fetched = source::fetch(along_line(at), false);
    @else let fetched = source::fetch(along_line(at), whole);
    return Quad(
        fetched,
        run.first_index.x + at,
        vec4(whole) | ((x < vec4(run.length)) & vec4(quad < run.tile_quads)),
    );
}
