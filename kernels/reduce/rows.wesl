// The rows of states that ring.wesl keeps.
//
// Slots lie in *bundles*. A bundle has all its rows together, so that one binding reaches them, and
// within a row each word of all its slots together, so that neighbouring threads touch neighbouring words.

struct RingJob {
    first_tile: vec3u,
    lines: u32,
    // What to add to an element's index, times the lines, to get its slot in the binding.
    origin: u32,
    // The dispatch has so many slots, from this one. Its other elements belong to other buffers.
    first_slot: u32,
    slots: u32,
    // What to add to a slot to get that of its result.
    first_result: u32,
    first_word: u32,
    bundle_bits: u32,
    rows: u32,
    window: u32,
    levels: u32,
    // In x: where each level's blocks start, and where the last level's end.
    first_rows: array<vec4u, 8>,
}

var<uniform> ring_job: RingJob;
var<storage, read_write> ring_states: array<u32>;

// Where the first word of a slot's state is, in a row.
fn cell_of(slot: u32, row: u32) -> u32 {
    let bits = ring_job.bundle_bits;
    let bundle = slot >> bits;
    return ring_job.first_word + (((bundle * ring_job.rows + row) * state_words::COUNT) << bits) + slot - (bundle << bits);
}

fn read_word(cell: u32, word: u32) -> u32 {
    return ring_states[cell + (word << ring_job.bundle_bits)];
}

fn write_word(cell: u32, word: u32, bits: u32) {
    ring_states[cell + (word << ring_job.bundle_bits)] = bits;
}
