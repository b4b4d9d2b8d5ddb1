// Draws transparent points. In an indexed draw, a vertex's index comes from the index buffer.

@group(0) @binding(0) var<uniform> world_to_clip: mat4x4f;
@group(0) @binding(1) var<storage> positions: array<array<f32, 3>>;
@group(0) @binding(2) var<storage> colours: array<vec4f>;

struct Vertex { @builtin(position) clip: vec4f, @location(0) colour: vec4f }

@vertex
fn place(@builtin(vertex_index) point: u32) -> Vertex {
    let at = positions[point];
    return Vertex(world_to_clip * vec4(at[0], at[1], at[2], 1.0), colours[point]);
}

@fragment
fn paint(vertex: Vertex) -> @location(0) vec4f {
    return vertex.colour;
}
