// Walks an image in rectangular tiles. A tile's z is its layer.
//
// With IN_ORDER a quad is four consecutive texels of the tile. Otherwise the tile is cut into
// *patches*, in rows, and each patch into quads: GPUs store textures in small rectangles.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::walks::quad::Quad;

struct Image {
    size: vec2u,
    tile_size: vec2u,
    // The tiles before this column and row are whole.
    whole_tiles: vec2u,
    first_index: u32,
    // What a row, and a layer, add to the index.
    row_pitch: u32,
    layer_pitch: u32,
}

var<uniform> image: Image;

fn enter(tile: vec3u) {
    source::enter(0u);
}

fn is_whole(tile: vec3u) -> bool {
    return all(tile.xy < image.whole_tiles);
}

// Where a quad's texels are within their tile.
struct Offsets { x: vec4u, y: vec4u }

// The width and height of a patch, in quads.
const PATCH = vec2u(constants::PATCH_WIDTH, constants::PATCH_HEIGHT);
// This many quads are interleaved across and down, so a quad's own texels lie this far apart. `textureGather`
// needs a quad's texels to be adjacent. Plain loads are fastest if the 8×4 threads that run together load
// adjacent texels.
@if(SQUARE_QUADS) const WEAVE = vec2u(1u);
@else const WEAVE = vec2u(PATCH.x, select(1u, 4u, PATCH.y % 4u == 0u));

fn in_rows(nth: u32, width: u32) -> vec2u {
    return vec2(nth % width, nth / width);
}

fn offsets_of(quad: u32) -> Offsets {
    @if(IN_ORDER) {
        let flat = quad * 4u + vec4u(0u, 1u, 2u, 3u);
        return Offsets(flat % image.tile_size.x, flat / image.tile_size.x);
    }
    @else {
        const count = PATCH.x * PATCH.y;
        let patch_start = in_rows(quad / count, constants::PATCHES_PER_ROW) * PATCH * 2u;
        let within = in_rows(quad % count, PATCH.x);
        let first = patch_start + within / WEAVE * WEAVE * 2u + within % WEAVE;
        return Offsets(first.x + vec4(0u, 1u, 0u, 1u) * WEAVE.x, first.y + vec4(0u, 0u, 1u, 1u) * WEAVE.y);
    }
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let start = tile.xy * image.tile_size;
    // A tile may lie wholly outside an image that was cropped.
    let extent = min(image.tile_size, max(image.size, start) - start);
    let offsets = offsets_of(quad);
    let x = start.x + offsets.x;
    let y = start.y + offsets.y;
    return Quad(
        source::fetch(Coordinates(x, y, vec4(tile.z)), false),
        image.first_index + tile.z * image.layer_pitch + y * image.row_pitch + x,
        vec4(whole) | ((offsets.x < vec4(extent.x)) & (offsets.y < vec4(extent.y))),
    );
}
