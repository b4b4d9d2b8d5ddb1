// Draws an r32float texture into a depth buffer, which cannot be uploaded to.

@group(0) @binding(0) var depths: texture_2d<f32>;

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(vec2u(corner & 1u, corner >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn depth_at(@builtin(position) place: vec4f) -> @builtin(frag_depth) f32 {
    return textureLoad(depths, vec2u(place.xy), 0).r;
}
