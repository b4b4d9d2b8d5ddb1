// The bins of `gr.bins`. As an input, each element is the `Ruler` that describes the bins, so that a thread
// loads it only once.

import gpureduce::inputs::coordinates::Coordinates;
import gpureduce::wide::Wide;
import package::histogram::ruler::{Ruler, bin_of, is_in_range, key_of, read_ruler};

alias Element = Ruler;
const CHANNELS = 1u;

var<private> own: Ruler;

fn enter(line: u32) {
    own = read_ruler(0u);
}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<Ruler, 4>, 1> {
    return array(array(own, own, own, own));
}

fn label_of(bits: Wide, ruler: Ruler) -> u32 {
    return select(~0u, bin_of(bits, ruler, 0u, ruler.scale != 0.0), is_in_range(key_of(bits), ruler));
}
