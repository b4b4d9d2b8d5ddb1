// The current values of what Python functions captured: `Param`s, and elements of arrays on the GPU.

var<uniform> param_words: array<vec4u, constants::PARAM_VECTORS>;

fn word(number: u32) -> u32 {
    let given = param_words[number / 4u][number % 4u];
    // For an element of an array, the uniform only says where it is.
    @if(CAPTURES) return captured::word(number, given);
    @else return given;
}
