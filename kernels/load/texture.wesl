// A region of a texture as a source. Tiles are rectangles, and a tile's z is its layer.
//
// With IN_ORDER a quad is four consecutive texels of the tile. Otherwise the tile is cut into
// *patches*, in rows, and each patch into quads: GPUs store textures in small rectangles.

import gpureduce::load::quad::{CHANNELS, Quad, Stored};
import gpureduce::load::texel::{Channel, gather_channel, gather_texels, load_texel};

struct TextureWindow {
    origin: vec2u,
    size: vec2u,
    tile_size: vec2u,
    // The tiles before this column and row are whole.
    whole_tiles: vec2u,
    // One texel, in normalised coordinates.
    texel_step: vec2f,
    first_layer: u32,
    first_index: u32,
    row_pitch: u32,
    layer_pitch: u32,
}

@group(0) @binding(8) var<uniform> source_window: TextureWindow;

fn high_index() -> u32 {
    return 0u;
}

fn is_whole(tile: vec3u) -> bool {
    return all(tile.xy < source_window.whole_tiles);
}

// The places of a quad's texels within their tile.
struct Places { x: vec4u, y: vec4u }

// In quads.
const PATCH = vec2u(constants::PATCH_WIDTH, constants::PATCH_HEIGHT);
// So many quads, across and down, interleave: a quad's own texels lie this far apart. A gather
// needs them adjacent. Loads are fastest if the 8×4 threads that run together load adjacent ones.
@if(GATHER) const WEAVE = vec2u(1u);
@else const WEAVE = vec2u(PATCH.x, select(1u, 4u, PATCH.y % 4u == 0u));

fn in_rows(nth: u32, width: u32) -> vec2u {
    return vec2(nth % width, nth / width);
}

fn places_of(quad: u32) -> Places {
    @if(IN_ORDER) {
        let flat = quad * 4u + vec4u(0u, 1u, 2u, 3u);
        return Places(flat % source_window.tile_size.x, flat / source_window.tile_size.x);
    }
    @else {
        const count = PATCH.x * PATCH.y;
        let patch_start = in_rows(quad / count, constants::PATCHES_PER_ROW) * PATCH * 2u;
        let within = in_rows(quad % count, PATCH.x);
        let first = patch_start + within / WEAVE * WEAVE * 2u + within % WEAVE;
        return Places(first.x + vec4(0u, 1u, 0u, 1u) * WEAVE.x, first.y + vec4(0u, 0u, 1u, 1u) * WEAVE.y);
    }
}

fn components(texel: vec4<Channel>) -> vec4<Stored> {
    @if(COMPONENT_FUNCTION) return vec4(Stored(component::apply(texel)));
    @elif(CHANNELS_2) return texel;
    @else return vec4(texel[constants::FIRST_CHANNEL]);
}

fn read_channels(x: vec4u, y: vec4u, layer: u32) -> array<vec4<Stored>, CHANNELS> {
    @if(GATHER) {
        let corner = (vec2f(vec2u(x[0], y[0])) + 1.0) * source_window.texel_step;
        @if(CHANNELS_2 || COMPONENT_FUNCTION) return by_channel(gather_texels(corner, layer));
        @else return array(gather_channel(corner, layer));
    }
    @else return by_channel(array(
        load_texel(vec2u(x[0], y[0]), layer),
        load_texel(vec2u(x[1], y[1]), layer),
        load_texel(vec2u(x[2], y[2]), layer),
        load_texel(vec2u(x[3], y[3]), layer),
    ));
}

fn by_channel(texels: array<vec4<Channel>, 4>) -> array<vec4<Stored>, CHANNELS> {
    let a = components(texels[0]);
    let b = components(texels[1]);
    let c = components(texels[2]);
    let d = components(texels[3]);
    var channels = array<vec4<Stored>, CHANNELS>();
    channels[0] = vec4(a[0], b[0], c[0], d[0]);
    @if(CHANNELS_2) channels[1] = vec4(a[1], b[1], c[1], d[1]);
    @if(CHANNELS_3) channels[2] = vec4(a[2], b[2], c[2], d[2]);
    @if(CHANNELS_4) channels[3] = vec4(a[3], b[3], c[3], d[3]);
    return channels;
}

fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad {
    let window = source_window;
    let start = tile.xy * window.tile_size;
    let extent = min(window.tile_size, window.size - start);
    let places = places_of(quad);
    let x = start.x + places.x;
    let y = start.y + places.y;
    return Quad(
        read_channels(window.origin.x + x, window.origin.y + y, window.first_layer + tile.z),
        window.first_index + tile.z * window.layer_pitch + y * window.row_pitch + x,
        vec4(whole) | ((places.x < vec4(extent.x)) & (places.y < vec4(extent.y))),
    );
}
