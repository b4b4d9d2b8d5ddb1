// Counts one digit of the keys that start with one of the given prefixes.
//
// A *key* is an element as an unsigned 64-bit number in the same order. That of a 32-bit element has
// zeros in its low word. A channel has a row of cells for each prefix, then one cell that counts NaN.

import gpureduce::element::{Value, is_nan};
import gpureduce::order::{to_key, to_unsigned};
import gpureduce::soft::words::shift_right;
import gpureduce::privatised::job::table_job;
import gpureduce::privatised::table;
import gpureduce::wide::{Wide, is_less};

struct DigitsJob { prefix_mask: Wide, prefixes: u32, shift: u32, digit_bits: u32 }

var<uniform> digits_job: DigitsJob;
// The prefixes of each channel, in rising order. Of equal ones, the last gets the counts.
var<storage, read> key_prefixes: array<Wide>;

fn begin(thread_index: u32, line: u32) {}

fn is_usual() -> bool {
    return true;
}

fn key_of(x: Value) -> Wide {
    @if(VALUE_64) return to_unsigned(to_key(x));
    @else return Wide(0u, to_unsigned(to_key(x)));
}

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    let key = key_of(x);
    let prefix = key & digits_job.prefix_mask;
    let first = channel * digits_job.prefixes;
    var row = 0u;
    var last = digits_job.prefixes - 1u;
    while row < last {
        let middle = (row + last + 1u) / 2u;
        if is_less(prefix, key_prefixes[first + middle]) {
            last = middle - 1u;
        } else {
            row = middle;
        }
    }
    if is_nan(x) | all(prefix == key_prefixes[first + row]) {
        let digit = shift_right(key, digits_job.shift).x & ((1u << digits_job.digit_bits) - 1u);
        let cell = select((row << digits_job.digit_bits) + digit, table_job.channel_cells - 1u, is_nan(x));
        table::count(table::place_of(channel, cell));
    }
}
