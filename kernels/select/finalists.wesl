// The *finalists* are the best k elements and perhaps some more, in any order. They come from
// rounds.wesl, or from a radix selection, which stops once few elements can share the target's prefix.

import gpureduce::element::Value;
import gpureduce::soft::value::bits_of;
import gpureduce::wide::Wide;

struct Finalist { bits: Wide, index: u32 }

// The first pass clears the count.
struct Finalists { count: atomic<u32>, entries: array<Finalist> }

var<storage, read_write> finalists: Finalists;

fn append(x: Value, index: u32) {
    finalists.entries[atomicAdd(&finalists.count, 1u)] = Finalist(bits_of(x), index);
}
