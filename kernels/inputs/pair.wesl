// The inputs `first` and `second` as one input. Pairs of pairs join any number.
// An input of one channel serves every channel of the other.

import gpureduce::inputs::coordinates::Coordinates;

struct Element { first: first::Element, second: second::Element }
const CHANNELS: u32 = constants::INPUT_CHANNELS;

fn enter(line: u32) {
    first::enter(line);
    second::enter(line);
}

fn paired(a: array<first::Element, 4>, b: array<second::Element, 4>) -> array<Element, 4> {
    return array(Element(a[0], b[0]), Element(a[1], b[1]), Element(a[2], b[2]), Element(a[3], b[3]));
}

fn fetch(coordinates: Coordinates, together: bool) -> array<array<Element, 4>, CHANNELS> {
    let a = first::fetch(coordinates, together);
    let b = second::fetch(coordinates, together);
    var fetched = array<array<Element, 4>, CHANNELS>();
    fetched[0] = paired(a[0], b[0]);
    @if(INPUT_CHANNELS_2) fetched[1] = paired(a[1 % first::CHANNELS], b[1 % second::CHANNELS]);
    @if(INPUT_CHANNELS_3) fetched[2] = paired(a[2 % first::CHANNELS], b[2 % second::CHANNELS]);
    @if(INPUT_CHANNELS_4) fetched[3] = paired(a[3 % first::CHANNELS], b[3 % second::CHANNELS]);
    return fetched;
}
