// An *input* gives the elements at the *coordinates* that a walk chooses. It is a module in this folder,
// linked as the package `source` with conditions, constants and bindings of its own. It declares:
//
//   alias Element
//   const CHANNELS: u32
//   fn enter(line: u32)      for each thread, before it fetches from that line
//   fn fetch(coordinates: Coordinates, together: bool) -> array<array<Element, 4>, CHANNELS>
//
// Any coordinate is safe to fetch, unless `together` is claimed. That promises four consecutive elements
// which all exist, and which one wide load can bring.

// The coordinates of four elements. In an image they are columns, rows and layers. In an array, x counts along a line.
struct Coordinates { x: vec4u, y: vec4u, z: vec4u }

fn along_line(x: vec4u) -> Coordinates {
    return Coordinates(x, vec4u(), vec4u());
}
