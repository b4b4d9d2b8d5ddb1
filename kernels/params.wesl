// The current values of the `Param`s that Python functions captured, and the measures of captured arrays.

var<uniform> param_words: array<vec4u, constants::PARAM_VECTORS>;

fn word(number: u32) -> u32 {
    return param_words[number / 4u][number % 4u];
}
