// An input that reads no source: each channel of each element is that channel's number.

import gpureduce::inputs::coordinates::Coordinates;

alias Element = u32;
const CHANNELS: u32 = constants::INPUT_CHANNELS;

fn enter(line: u32) {}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<u32, 4>, CHANNELS> {
    var fetched = array<array<u32, 4>, CHANNELS>();
    @if(INPUT_CHANNELS_2) fetched[1] = array(1u, 1u, 1u, 1u);
    @if(INPUT_CHANNELS_3) fetched[2] = array(2u, 2u, 2u, 2u);
    @if(INPUT_CHANNELS_4) fetched[3] = array(3u, 3u, 3u, 3u);
    return fetched;
}
