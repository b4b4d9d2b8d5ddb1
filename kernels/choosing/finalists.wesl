// The *finalists* are the best k elements and perhaps some more, in any order. They come from
// rounds.wesl, or from a radix selection, which stops once few elements can share the goal's prefix.

import gpureduce::element::Value;
import gpureduce::quantiles::shortlist::{Entry, entry_of};

// The first pass clears the count.
struct Finalists { count: atomic<u32>, entries: array<Entry> }

var<storage, read_write> finalists: Finalists;

fn append(x: Value, index: u32) {
    finalists.entries[atomicAdd(&finalists.count, 1u)] = entry_of(x, index);
}
