// An *input* gives the elements at the *spots* that a walk chooses. It is a module beside this one,
// linked as the package `source` with conditions, constants and bindings of its own. It declares:
//
//   alias Element
//   const CHANNELS: u32
//   fn enter(line: u32)      for each thread, before it fetches from that line
//   fn fetch(spots: Spots, together: bool) -> array<array<Element, 4>, CHANNELS>
//
// Any spot is safe to fetch, unless `together` is claimed. That promises four consecutive spots
// which all exist, and which one wide load can bring.

// Four spots. In an image they are columns, rows and layers. In an array, x counts along a line.
struct Spots { x: vec4u, y: vec4u, z: vec4u }

fn along_line(x: vec4u) -> Spots {
    return Spots(x, vec4u(), vec4u());
}
