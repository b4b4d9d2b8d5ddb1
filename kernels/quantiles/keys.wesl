// Short lines are sorted. This is what gather.wesl leaves for sort.wesl: a key for each element.

import gpureduce::element::Value;
import gpureduce::soft::value::{bits_of, from_bits};
import gpureduce::wide::Wide;

// Keys are unsigned, and in the elements' order. The low word is first.
@if(VALUE_64) alias Key = vec2u;
@else alias Key = u32;

const LAST_KEY = Key(0xffffffffu);
const SIGN = 0x80000000u;

struct KeysJob {
    // Each channel of a line counts as a line here.
    lines: u32,
    length: u32,
    // How many keys lie from one line to the next, and from one place to the next.
    line_step: u32,
    place_step: u32,
}

var<uniform> keys_job: KeysJob;
var<storage, read_write> keys: array<Key>;
// For each line, how many elements were left out, and how many were NaN. Sorting clears them.
var<storage, read_write> dropped: array<atomic<u32>>;

// What turns an element's bits into its key, and back.
fn flips(is_negative: bool) -> Key {
    @if(VALUE_UNSIGNED) return Key();
    @else {
        @if(VALUE_64) let sign = Key(0u, SIGN);
        @else let sign = SIGN;
        @if(VALUE_INTEGER) return sign;
        @else return select(sign, LAST_KEY, is_negative);
    }
}

fn key_of(x: Value) -> Key {
    @if(VALUE_64) return bits_of(x) ^ flips(bits_of(x).y >= SIGN);
    @else return bits_of(x).x ^ flips(bits_of(x).x >= SIGN);
}

fn value_of(key: Key) -> Value {
    @if(VALUE_64) return from_bits(key ^ flips(key.y < SIGN));
    @else return from_bits(Wide(key ^ flips(key < SIGN), 0u));
}

fn is_before(a: Key, b: Key) -> bool {
    @if(VALUE_64) return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
    @else return a < b;
}
