// The current values of the `Param`s that Python functions captured, and the shapes and strides of captured
// arrays.

var<uniform> param_words: array<vec4u, constants::PARAM_VECTORS>;

fn word(number: u32) -> u32 {
    return param_words[number / 4u][number % 4u];
}
