// The binner of privatised/tiles.wesl that adds each element to the one exact sum of its channel.

import gpureduce::element::Value;
import gpureduce::privatised::sums::add_to_sum;
import gpureduce::privatised::table::place_of;

fn begin(thread_index: u32, plane: u32) {}

fn is_usual() -> bool {
    return true;
}

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    add_to_sum(place_of(channel, 0u), x);
}
