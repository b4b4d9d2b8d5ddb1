// Copies results into a texture. The package `texels` converts a result, given where its bytes start.

struct TextureJob {
    size: vec3u,
    first_byte: u32,
    // The bytes from one result to the next along x, y and z.
    strides: vec3u,
}

var<uniform> texture_job: TextureJob;

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) at: vec3u) {
    if all(at < texture_job.size) {
        texels::store(0u, at, texture_job.first_byte + dot(at, texture_job.strides));
    }
}
