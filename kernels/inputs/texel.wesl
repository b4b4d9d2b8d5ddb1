// Reads texels from any kind of texture.
// The samples of a multisampled texel count as neighbouring columns.

@if(SAMPLED_UINT) alias Sampled = u32;
@elif(SAMPLED_SINT) alias Sampled = i32;
@else alias Sampled = f32;

// With RAW, normalised formats give the integers that they store.
@if(RAW_UNORM) alias Channel = u32;
@elif(RAW_SNORM) alias Channel = i32;
@else alias Channel = Sampled;

@if(TEXTURE_1D) var texels: texture_1d<Sampled>;
@elif(TEXTURE_3D) var texels: texture_3d<Sampled>;
@elif(TEXTURE_ARRAY) var texels: texture_2d_array<Sampled>;
@elif(TEXTURE_MULTISAMPLED) var texels: texture_multisampled_2d<Sampled>;
@else var texels: texture_2d<Sampled>;

var nearest: sampler;

const ALPHA_LANE = vec4(false, false, false, true);

fn to_srgb(linear: vec4f) -> vec4f {
    let curve = 1.055 * pow(max(linear, vec4f(0.003)), vec4f(1.0 / 2.4)) - 0.055;
    return select(curve, 12.92 * linear, linear <= vec4f(0.0031308));
}

fn decode(sampled: vec4<Sampled>, is_alpha: vec4<bool>) -> vec4<Channel> {
    @if(RAW_UNORM || RAW_SNORM) {
        @if(RAW_SRGB) let encoded = select(to_srgb(sampled), sampled, is_alpha);
        @else let encoded = sampled;
        let steps = select(vec4f(constants::COLOUR_STEPS), vec4f(constants::ALPHA_STEPS), is_alpha);
        return vec4<Channel>(round(encoded * steps));
    }
    @else return sampled;
}

fn load_texel(at: vec2u, layer: u32) -> vec4<Channel> {
    @if(TEXTURE_1D) let texel = textureLoad(texels, i32(at.x), 0);
    @elif(TEXTURE_3D) let texel = textureLoad(texels, vec3i(vec3u(at, layer)), 0);
    @elif(TEXTURE_ARRAY) let texel = textureLoad(texels, vec2i(at), i32(layer), 0);
    @elif(TEXTURE_MULTISAMPLED) let texel = textureLoad(
        texels,
        vec2i(vec2u(at.x / constants::SAMPLES, at.y)),
        i32(at.x % constants::SAMPLES),
    );
    @else let texel = textureLoad(texels, vec2i(at), 0);
    @if(STENCIL_IN_GREEN) return vec4(texel.g, 0u, 0u, 1u);
    @else return decode(texel, ALPHA_LANE);
}

// One channel of the 2×2 texels around a corner, in row-major order, with one fetch.
fn gather_channel(corner: vec2f, layer: u32) -> vec4<Channel> {
    const channel = constants::FIRST_CHANNEL;
    @if(TEXTURE_ARRAY) let four = textureGather(channel, texels, nearest, corner, i32(layer));
    @else let four = textureGather(channel, texels, nearest, corner);
    return decode(four.wzxy, vec4(channel == 3));
}

// The 2×2 texels around a corner. Gathers for channels that are never used are optimised away, and
// even all four take less time than four loads.
fn gather_texels(corner: vec2f, layer: u32) -> array<vec4<Channel>, 4> {
    @if(TEXTURE_ARRAY) {
        let r = textureGather(0, texels, nearest, corner, i32(layer));
        let g = textureGather(1, texels, nearest, corner, i32(layer));
        let b = textureGather(2, texels, nearest, corner, i32(layer));
        return as_texels(r, g, b, textureGather(3, texels, nearest, corner, i32(layer)));
    }
    @else {
        let r = textureGather(0, texels, nearest, corner);
        let g = textureGather(1, texels, nearest, corner);
        let b = textureGather(2, texels, nearest, corner);
        return as_texels(r, g, b, textureGather(3, texels, nearest, corner));
    }
}

alias Gathered = vec4<Sampled>;

fn as_texels(r: Gathered, g: Gathered, b: Gathered, a: Gathered) -> array<vec4<Channel>, 4> {
    return array(
        decode(vec4(r.w, g.w, b.w, a.w), ALPHA_LANE),
        decode(vec4(r.z, g.z, b.z, a.z), ALPHA_LANE),
        decode(vec4(r.x, g.x, b.x, a.x), ALPHA_LANE),
        decode(vec4(r.y, g.y, b.y, a.y), ALPHA_LANE),
    );
}
