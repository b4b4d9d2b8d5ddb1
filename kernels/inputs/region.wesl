// An input for walks/regions.wesl. Each element is the number of the region that is being walked.
// With LOOKED_UP it is that region's item in a table, which has one for each plane.

import gpureduce::inputs::coordinates::Coordinates;

alias Element = u32;
const CHANNELS = 1u;

struct Table { planes: u32 }

var<uniform> table: Table;
var<storage, read> items: array<u32>;
var<private> own: u32 = 0u;

fn enter(line: u32) {
    @if(LOOKED_UP) own = items[walk::region * table.planes + line];
    @else own = walk::region;
}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<u32, 4>, 1> {
    return array(array(own, own, own, own));
}
