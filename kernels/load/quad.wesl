// What every kind of source delivers.
//
// A source is cut into *tiles*, one for each workgroup, and a tile into *quads* of four elements.
// The package `source` is one of the modules beside this one. It declares:
//
//   fn is_whole(tile: vec3u) -> bool   every element of every quad of the tile is inside
//   fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad
//   fn high_index() -> u32             the high bits of every index in this dispatch
//
// Quads with neighbouring numbers lie close together. With IN_ORDER they are in source order.
// Any quad number is safe to read, unless `whole` is claimed.

// The type of an element before `transform`.
@if(!STORED_INTEGER && !STORED_64) alias Stored = f32;
@elif(!STORED_INTEGER) alias Stored = f64;
@elif(STORED_UNSIGNED && STORED_64) alias Stored = u64;
@elif(STORED_UNSIGNED) alias Stored = u32;
@elif(STORED_64) alias Stored = i64;
@else alias Stored = i32;

// One to four. The condition CHANNELS_n says that there are at least n.
const CHANNELS: u32 = constants::CHANNELS;

struct Quad {
    // For each channel, its value in the four elements.
    channels: array<vec4<Stored>, CHANNELS>,
    index: vec4u,
    // Elements that are not inside hold arbitrary values.
    inside: vec4<bool>,
}
