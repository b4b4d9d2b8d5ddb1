// `lift` receives the low 32 bits of an element's index. No dispatch crosses a multiple of 2³², so
// the high bits are the same for all its elements.

import gpureduce::wide::Wide;

var<private> index_high: u32 = 0u;

fn wide_index(index: u32) -> Wide {
    return Wide(index, index_high);
}
