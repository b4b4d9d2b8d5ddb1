// Copies the codes of randomly chosen elements. A thread has four. See brackets.wesl.
// One workgroup would take several times as long to wait for so many scattered loads.

import gpureduce::quantiles::brackets::{codes_at, element_count, sample_seed};

// For each thread: its codes, and whether each is selected.
var<storage, read_write> sampled_codes: array<vec4u>;

fn scrambled(numbers: vec4u) -> vec4u {
    var bits = (numbers ^ (numbers >> vec4(16u))) * 0x85ebca6bu;
    bits = (bits ^ (bits >> vec4(13u))) * 0xc2b2ae35u;
    return bits ^ (bits >> vec4(16u));
}

@compute @workgroup_size(constants::THREADS)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    walk::enter(vec3u());
    let numbers = (sample_seed << 16u) + 4u * thread.x + vec4(0u, 1u, 2u, 3u);
    let four = codes_at(scrambled(numbers) % max(element_count(), 1u), element_count());
    sampled_codes[2u * thread.x] = four.codes;
    sampled_codes[2u * thread.x + 1u] = vec4u(four.exist);
}
