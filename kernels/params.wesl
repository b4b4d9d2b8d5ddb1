// The current values of the `Param`s that Python functions captured.

@group(0) @binding(15) var<uniform> param_words: array<vec4u, constants::PARAM_VECTORS>;

fn word(slot: u32) -> u32 {
    return param_words[slot / 4u][slot % 4u];
}
