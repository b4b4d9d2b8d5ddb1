// Reads groups whose elements have been sorted. With OFFSETS the groups follow each other, and `group_bounds`
// has their starts. Otherwise they lie at fixed steps, and `group_bounds` has their counts.

import gpureduce::element::Value;
import gpureduce::soft::value::{bits_of, from_bits};
import gpureduce::wide::Wide;

// An element as it is stored.
@if(VALUE_64) alias Bits = Wide;
@else alias Bits = u32;

struct GroupsJob {
    // Each channel of a group counts as a group here.
    groups: u32,
    // The number of this dispatch's first group, among all groups of the work.
    first_group: u32,
    // How many elements lie from one group to the next, and from one place in it to the next.
    group_step: u32,
    place_step: u32,
}

var<uniform> groups_job: GroupsJob;
var<storage, read> group_bounds: array<u32>;
var<storage, read> sorted_values: array<Bits>;
var<storage, read> sorted_indices: array<u32>;

struct Group { start: u32, count: u32 }

fn group_at(number: u32) -> Group {
    @if(OFFSETS) return Group(group_bounds[number], group_bounds[number + 1u] - group_bounds[number]);
    @else return Group(number * groups_job.group_step, group_bounds[number]);
}

fn position_in(group: Group, place: u32) -> u32 {
    return group.start + place * groups_job.place_step;
}

fn to_bits(x: Value) -> Bits {
    @if(VALUE_64) return bits_of(x);
    @else return bits_of(x).x;
}

fn to_value(bits: Bits) -> Value {
    @if(VALUE_64) return from_bits(bits);
    @else return from_bits(Wide(bits, 0u));
}
