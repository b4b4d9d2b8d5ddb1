// An HDR sunrise, and a tone mapper whose exposure comes straight from a reducer's result.

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner & 1u) * 4.0 - 1.0, f32(corner >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

struct Scene { size: vec2f, time: f32 }

@group(0) @binding(0) var<uniform> scene: Scene;

fn sky(ray: vec3f, sun: vec3f) -> vec3f {
    let nearness = max(dot(ray, sun), 0.0);
    let gradient = mix(vec3f(1.0, 0.55, 0.3), vec3f(0.1, 0.25, 0.7), sqrt(max(ray.y, 0.0)));
    let glow = 3.0 * pow(nearness, 60.0) + 80.0 * smoothstep(0.9988, 0.9992, nearness);
    return gradient + glow * vec3f(1.0, 0.75, 0.45);
}

// How far along the ray it meets the ball, or a negative number.
fn hit(origin: vec3f, ray: vec3f, ball: vec4f) -> f32 {
    let along = dot(ball.xyz - origin, ray);
    let inside = ball.w * ball.w - dot(ball.xyz - origin, ball.xyz - origin) + along * along;
    return select(-1.0, along - sqrt(max(inside, 0.0)), inside > 0.0);
}

@fragment
fn render(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let sun = normalize(vec3f(-0.45, 0.04 + 0.18 * scene.time, 1.0));
    let ball = vec4f(0.9, 1.0 + 0.3 * abs(sin(6.0 * scene.time)), 5.0, 1.0);
    var origin = vec3f(0.0, 1.0, 0.0);
    var ray = normalize(vec3f((pixel.xy - 0.5 * scene.size) * vec2f(1.0, -1.0), 1.1 * scene.size.y));
    var tint = vec3f(1.0);

    let distance = hit(origin, ray, ball);
    if distance > 0.0 {
        origin += distance * ray;
        ray = reflect(ray, normalize(origin - ball.xyz));
        tint = vec3f(0.8, 0.85, 0.9);
    }
    var colour = sky(vec3f(ray.x, abs(ray.y), ray.z), sun);
    if ray.y < 0.0 {
        let ground = origin - ray * origin.y / ray.y;
        let square = f32((i32(floor(ground.x)) + i32(floor(ground.z))) & 1);
        let light = select(1.0, 0.35, hit(ground, sun, ball) > 0.0);
        let tiles = light * mix(vec3f(0.03, 0.04, 0.06), vec3f(0.3, 0.24, 0.2), square);
        colour = mix(tiles, colour, 0.02 + 0.98 * pow(1.0 + ray.y, 24.0));
    }
    // The light grows a thousandfold, so no fixed exposure suits every frame.
    return vec4f(tint * colour * 0.02 * exp2(10.0 * scene.time), 1.0);
}

// The layout of the result of `fuse(range=minmax, mean=mean)`.
struct Luminance { darkest: f32, brightest: f32, mean: f32 }

@group(0) @binding(1) var frame: texture_2d<f32>;
@group(0) @binding(2) var<uniform> luminance: Luminance;

// The left half is shown as rendered, and the right half tone-mapped.
@fragment
fn before_and_after(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let width = textureDimensions(frame).x;
    let colour = textureLoad(frame, vec2u(u32(pixel.x) % width, u32(pixel.y)), 0).rgb;
    if u32(pixel.x) < width {
        return vec4f(colour, 1.0);
    }
    // Reinhard's curve, with the mean as a mid tone and the brightest texel as white.
    let exposure = 0.6 / luminance.mean;
    let exposed = colour * exposure;
    let white = luminance.brightest * exposure;
    return vec4f(exposed * (1.0 + exposed / (white * white)) / (1.0 + exposed), 1.0);
}
