// Numbers in a buffer, at any strides, as an input.
//
// With ACROSS, four neighbouring lines are read as the channels of one, with one wide load for each x.

import gpureduce::inputs::coordinates::Coordinates;
import package::inputs::packed::{read_four, read_numbers};
import package::inputs::strides::{line_start, positions_of, strides};

alias Element = constants::Element;
@if(ACROSS) const CHANNELS = 4u;
@else const CHANNELS: u32 = constants::INPUT_CHANNELS;
alias Fetched = array<array<Element, 4>, CHANNELS>;

var<private> start: u32 = 0u;

fn enter(line: u32) {
    @if(ACROSS) start = line_start(4u * line);
    @else start = line_start(line);
}

// For vectors, which may have more than four channels.
fn fetch_channel(coordinates: Coordinates, channel: u32) -> array<Element, 4> {
    return read_numbers(positions_of(coordinates, start) + channel * strides.channel);
}

@if(ACROSS)
fn fetch(coordinates: Coordinates, together: bool) -> Fetched {
    let at = positions_of(coordinates, start);
    let a = read_four(at[0]);
    let b = read_four(at[1]);
    let c = read_four(at[2]);
    let d = read_four(at[3]);
    return Fetched(
        array(a[0], b[0], c[0], d[0]),
        array(a[1], b[1], c[1], d[1]),
        array(a[2], b[2], c[2], d[2]),
        array(a[3], b[3], c[3], d[3]),
    );
}

@else
fn fetch(coordinates: Coordinates, together: bool) -> Fetched {
    let at = positions_of(coordinates, start);
    @if(CONTIGUOUS && !FEW_BINDINGS) if together {
        // Without the stride, compilers see that a batch's loads lie at constant distances.
        @if(NESTED) return Fetched(read_four(at[0]));
        @elif(PACKED_64) return Fetched(read_four(start + 2u * coordinates.x[0]));
        @else return Fetched(read_four(start + coordinates.x[0]));
    }
    var fetched = Fetched();
    fetched[0] = read_numbers(at);
    @if(INPUT_CHANNELS_2) fetched[1] = read_numbers(at + strides.channel);
    @if(INPUT_CHANNELS_3) fetched[2] = read_numbers(at + 2u * strides.channel);
    @if(INPUT_CHANNELS_4) fetched[3] = read_numbers(at + 3u * strides.channel);
    return fetched;
}
