// Draws a city of boxes, and tests each against a pyramid of the farthest depths.

struct Box { low: vec4f, high: vec4f, colour: vec4f }

const OUT_OF_VIEW = 0u;
const HIDDEN = 1u;
const MAYBE_VISIBLE = 2u;
const NEAR = 4u;

@group(0) @binding(0) var<uniform> world_to_clip: mat4x4f;
@group(0) @binding(1) var<storage> boxes: array<Box>;
@group(0) @binding(2) var<storage> chosen: array<u32>;
@group(0) @binding(3) var<storage, read_write> verdicts: array<u32>;
@group(0) @binding(4) var pyramid: texture_2d<f32>;
@group(0) @binding(5) var depth: texture_depth_2d;

fn corner_of(box: Box, corner: u32) -> vec4f {
    let is_high = (vec3(corner) & vec3(1u, 2u, 4u)) != vec3(0u);
    return world_to_clip * vec4(select(box.low.xyz, box.high.xyz, is_high), 1.0);
}

// No pixel from `first` to `last` is farther than this.
fn farthest_in(first: vec2u, last: vec2u) -> f32 {
    // A texel of level k covers 2 << k pixels, so at this level the rectangle meets at most 2×2.
    let span = max(last.x - first.x, last.y - first.y);
    let level = min(firstLeadingBit(max(span, 1u)), textureNumLevels(pyramid) - 1u);
    // The last texel of a row or a column also covers the pixels that odd sizes leave over.
    // On lavapipe, textureDimensions(pyramid, level) is wrong if the level varies among threads.
    let edge = max(textureDimensions(pyramid) >> vec2(level), vec2(1u)) - 1u;
    let a = min(first >> vec2(level + 1u), edge);
    let b = min(last >> vec2(level + 1u), edge);
    return max(
        max(textureLoad(pyramid, a, level).r, textureLoad(pyramid, vec2(b.x, a.y), level).r),
        max(textureLoad(pyramid, vec2(a.x, b.y), level).r, textureLoad(pyramid, b, level).r),
    );
}

fn verdict_on(box: Box) -> u32 {
    var low = vec3(1e30);
    var high = vec3(-1e30);
    // A bit for each plane of the frustum: whether all corners are beyond it, and whether any is.
    var all_beyond = ~0u;
    var any_beyond = 0u;
    for (var corner = 0u; corner < 8u; corner++) {
        let clip = corner_of(box, corner);
        let beyond = dot(vec3u(clip.xyz < vec3(-clip.w, -clip.w, 0.0)), vec3(1u, 2u, NEAR))
            + dot(vec3u(clip.xyz > clip.www), vec3(8u, 16u, 32u));
        all_beyond &= beyond;
        any_beyond |= beyond;
        low = min(low, clip.xyz / clip.w);
        high = max(high, clip.xyz / clip.w);
    }
    if all_beyond != 0u {
        return OUT_OF_VIEW;
    }
    // A box that crosses the near plane has no rectangle on the screen.
    if (any_beyond & NEAR) != 0u {
        return MAYBE_VISIBLE;
    }
    let size = vec2f(textureDimensions(depth));
    let first = clamp((vec2(low.x, -high.y) + 1.0) / 2.0 * size, vec2(0.0), size - 1.0);
    let last = clamp((vec2(high.x, -low.y) + 1.0) / 2.0 * size, vec2(0.0), size - 1.0);
    // The margin keeps rounding from hiding a box behind itself.
    return select(MAYBE_VISIBLE, HIDDEN, low.z > farthest_in(vec2u(first), vec2u(last)) + 1e-6);
}

@compute @workgroup_size(64)
fn cull(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&boxes) {
        verdicts[id.x] = verdict_on(boxes[id.x]);
    }
}

struct Vertex { @builtin(position) clip: vec4f, @location(0) colour: vec3f }

// Two triangles for each of a box's six faces.
@vertex
fn place(@builtin(vertex_index) vertex: u32, @builtin(instance_index) instance: u32) -> Vertex {
    let box = boxes[chosen[instance]];
    let axis = vertex / 12u;
    let in_face = array(0u, 1u, 2u, 2u, 1u, 3u)[vertex % 6u];
    let bits = (vertex / 6u % 2u | in_face << 1u) << axis;
    let corner = (bits | bits >> 3u) & 7u;
    let clip = corner_of(box, corner);
    let light = array(0.42, 1.0, 0.68)[axis] * select(0.3, 1.0, (corner & 2u) != 0u);
    return Vertex(clip, box.colour.rgb * light);
}

@fragment
fn paint(vertex: Vertex) -> @location(0) vec4f {
    return vec4(vertex.colour, 1.0);
}
