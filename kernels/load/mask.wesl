// A masked array's mask: one bit for each number, set where the number is hidden.

@group(0) @binding(11) var<storage, read> source_mask: array<u32>;

fn is_shown(bit: vec4u) -> vec4<bool> {
    let at = bit / 32u;
    let words = vec4(source_mask[at.x], source_mask[at.y], source_mask[at.z], source_mask[at.w]);
    return ((words >> (bit % 32u)) & vec4(1u)) == vec4(0u);
}
