// Evaluates both sides of each law of an operator, one trial for each workgroup.

import gpureduce::element::Value;
import op::{Acc, combine, finish, identity, lift};

// Three runs, a, b and c, of `length` elements each. They follow each other in the source.
struct Trial { runs: array<array<Value, 2>, 3>, length: u32 }

@buffer var<storage, read> trials: array<Trial>;

fn fold_run(trial: u32, run: u32) -> Acc {
    let length = trials[trial].length;
    let first = lift(trials[trial].runs[run][0], run * length);
    if length == 1u {
        return first;
    }
    return combine(first, lift(trials[trial].runs[run][1], run * length + 1u));
}

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) workgroup: vec3u) {
    let trial = workgroup.x;
    let a = fold_run(trial, 0u);
    let b = fold_run(trial, 1u);
    let c = fold_run(trial, 2u);
    // In the order in which the host names them.
    var sides = array(
        a,
        combine(identity(), a),
        combine(a, identity()),
        combine(combine(identity(), identity()), a),
        combine(combine(a, b), c),
        combine(a, combine(b, c)),
        combine(a, b),
        combine(b, a),
    );
    for (var side = 0u; side < 8u; side++) {
        result_words::write(8u * trial + side, finish(sides[side]));
    }
}
