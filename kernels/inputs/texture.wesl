// A box of texels as an input.

import gpureduce::inputs::coordinates::Coordinates;
import package::inputs::texel::{Channel, gather_channel, gather_texels, load_texel};

alias Element = constants::Element;
const CHANNELS: u32 = constants::INPUT_CHANNELS;
alias Fetched = array<array<Element, 4>, CHANNELS>;

struct Placement {
    // The texel at the coordinates (0, 0, 0).
    origin: vec3u,
    // One texel, in normalised coordinates.
    texel_step: vec2f,
    // 0 along an axis that is broadcast, else 1.
    @if(BROADCAST) steps: vec3u,
}

var<uniform> placement: Placement;

fn enter(line: u32) {}

// A function may give a soft number, which no vector can hold.
@if(COMPONENT_FUNCTION) alias Components = array<Element, 1>;
@else alias Components = vec4<Element>;

fn components(texel: vec4<Channel>) -> Components {
    @if(COMPONENT_FUNCTION) return array(Element(component::apply(texel)));
    @elif(INPUT_CHANNELS_2) return texel;
    @else return vec4(texel[constants::FIRST_CHANNEL]);
}

fn by_channel(texels: array<vec4<Channel>, 4>) -> Fetched {
    let a = components(texels[0]);
    let b = components(texels[1]);
    let c = components(texels[2]);
    let d = components(texels[3]);
    var fetched = Fetched();
    fetched[0] = array(a[0], b[0], c[0], d[0]);
    @if(INPUT_CHANNELS_2) fetched[1] = array(a[1], b[1], c[1], d[1]);
    @if(INPUT_CHANNELS_3) fetched[2] = array(a[2], b[2], c[2], d[2]);
    @if(INPUT_CHANNELS_4) fetched[3] = array(a[3], b[3], c[3], d[3]);
    return fetched;
}

// With SQUARE_QUADS the four coordinates are 2×2 neighbours, which one gather brings. A GPU's gather turns
// float32 subnormals into zeros, which only matters to an operator that does more than arithmetic.
fn fetch(coordinates: Coordinates, together: bool) -> Fetched {
    @if(BROADCAST) let steps = placement.steps;
    @else const steps = vec3(1u);
    let x = placement.origin.x + coordinates.x * steps.x;
    let y = placement.origin.y + coordinates.y * steps.y;
    let z = placement.origin.z + coordinates.z * steps.z;
    @if(SQUARE_QUADS && CAN_GATHER && (ONLY_ARITHMETIC || !GATHER_FLUSHES)) {
        let corner = (vec2f(vec2u(x[0], y[0])) + 1.0) * placement.texel_step;
        @if(INPUT_CHANNELS_2 || COMPONENT_FUNCTION) return by_channel(gather_texels(corner, z[0]));
        @else {
            let four = gather_channel(corner, z[0]);
            return Fetched(array(four[0], four[1], four[2], four[3]));
        }
    }
    @else return by_channel(array(
        load_texel(vec2u(x[0], y[0]), z[0]),
        load_texel(vec2u(x[1], y[1]), z[1]),
        load_texel(vec2u(x[2], y[2]), z[2]),
        load_texel(vec2u(x[3], y[3]), z[3]),
    ));
}
