// Finds a thread's best element for rounds.wesl. It has the form of a histogram's binner, but counts nothing.

import gpureduce::element::{Value, choose};
import gpureduce::quantiles::keys::key_of;
import gpureduce::quantiles::targets::{RadixKey, is_before};

// No element has this key.
const NONE = RadixKey(0xffffffffu);

var<private> index: u32 = 0u;
var<private> best_key: RadixKey = NONE;
var<private> best_value: Value;
// Elements before this key have been taken already.
var<private> least_key: RadixKey = RadixKey();

fn add_to_cell(x: Value, channel: u32, usual: bool) {
    let key = key_of(x, index);
    let is_best = is_before(key, best_key) & !is_before(key, least_key);
    best_key = select(best_key, key, is_best);
    best_value = choose(best_value, x, is_best);
}
