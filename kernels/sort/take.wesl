// Writes the first k elements of each sorted group into a result. A thread has one element.
// Where a group has fewer, the index is −1, and the value what `ops.min` gives for nothing.

import gpureduce::element::{highest, real_or_nan};
import gpureduce::grid::workgroup_number;
import gpureduce::soft::value::bits_of;
import gpureduce::sort::sorted::{group_at, groups_job, position_in, sorted_indices, sorted_values, to_value};

struct TakeJob {
    k: u32,
    // The product of the result's axes after the axis of length k. So many groups are interleaved.
    inner: u32,
    // In words: the size of an item of the result, and where its index is.
    item_words: u32,
    index_word: u32,
}

var<uniform> take_job: TakeJob;
var<storage, read_write> taken: array<u32>;

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(local_invocation_index) thread_index: u32, @builtin(workgroup_id) id: vec3u) {
    let nth = workgroup_number(id) * constants::THREADS + thread_index;
    if nth >= length::value() {
        return;
    }
    // Neighbouring threads read neighbouring elements.
    let are_rows = groups_job.place_step == 1u;
    let divisor = select(groups_job.groups, take_job.k, are_rows);
    let parts = vec2(nth % divisor, nth / divisor);
    let number = select(parts.x, parts.y, are_rows);
    let place = select(parts.y, parts.x, are_rows);
    let group = group_at(number);
    let exists = place < group.count;
    let position = select(0u, position_in(group, place), exists);
    let line = groups_job.first_group + number;
    let at = ((line / take_job.inner * take_job.k + place) * take_job.inner + line % take_job.inner) * take_job.item_words;
    @if(VALUES) {
        @if(VALUE_INTEGER) let bits = select(bits_of(highest()), bits_of(to_value(sorted_values[position])), exists);
        @else let bits = bits_of(real_or_nan(to_value(sorted_values[position]), exists));
        taken[at] = bits.x;
        @if(VALUE_64) taken[at + 1u] = bits.y;
    }
    @if(INDICES) taken[at + take_job.index_word] = select(~0u, sorted_indices[position], exists);
}
