// The *candidates* are the best k elements and perhaps some more, in any order. They come from
// rounds.wesl, or from a radix selection, which stops once few elements can share the target's prefix.

import gpureduce::element::Value;
import gpureduce::soft::value::bits_of;
import gpureduce::wide::Wide;

struct Candidate { bits: Wide, index: u32 }

// The first pass clears the count.
struct Candidates { count: atomic<u32>, entries: array<Candidate> }

var<storage, read_write> candidates: Candidates;

fn append(x: Value, index: u32) {
    candidates.entries[atomicAdd(&candidates.count, 1u)] = Candidate(bits_of(x), index);
}
