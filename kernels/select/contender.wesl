// The binner of rounds.wesl. It counts nothing, and keeps a thread's best element.

import gpureduce::element::{Value, choose};
import gpureduce::quantiles::code::code_of;
import gpureduce::quantiles::targets::{Code, is_before};

// No element has this code.
const NONE = Code(0xffffffffu);

var<private> index: u32 = 0u;
var<private> best_code: Code = NONE;
var<private> best_value: Value;
// Elements before this code have been taken already.
var<private> least_code: Code = Code();

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    let code = code_of(x, index);
    let is_best = is_before(code, best_code) & !is_before(code, least_code);
    best_code = select(best_code, code, is_best);
    best_value = choose(best_value, x, is_best);
}
