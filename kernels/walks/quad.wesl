// A *walk* cuts a source into *tiles*, one for each workgroup, and a tile into *quads* of four
// elements. It is a module beside this one, linked as the package `walk`. It declares:
//
//   fn enter(tile: vec3u)              for each thread, before it reads from that tile
//   fn is_whole(tile: vec3u) -> bool   every element of every quad of the tile is inside
//   fn read_quad(tile: vec3u, quad: u32, whole: bool) -> Quad
//
// Quads with neighbouring numbers lie close together. With IN_ORDER they are in source order.
// Any quad number is safe to read, unless `whole` is claimed.

// How many values the package `selection` makes of an element: one to four.
// The condition CHANNELS_n says that there are at least n.
const CHANNELS: u32 = constants::CHANNELS;

alias Four = array<source::Element, 4>;

struct Quad {
    // The four elements, for each channel of the input.
    channels: array<Four, source::CHANNELS>,
    index: vec4u,
    // Elements that are not inside hold arbitrary values.
    inside: vec4<bool>,
}
