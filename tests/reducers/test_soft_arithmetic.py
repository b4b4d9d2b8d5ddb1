"""float64 arithmetic in integers, against the host's, bit for bit."""

import numpy as np

from gpureduce.testing import run_compute
from tests.support import awkward_float64

SHADER = """
import gpureduce::soft::double::{F64, add, divide, is_less, magnitude, multiply, root};

@buffer var<storage, read> pairs: array<vec4u>;
@buffer var<storage, read_write> found: array<array<vec2u, 5>, constants::PAIRS>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let a = F64(pairs[id.x].xy);
    let b = F64(pairs[id.x].zw);
    found[id.x] = array(
        add(a, b).words,
        multiply(a, b).words,
        divide(a, b).words,
        root(F64(magnitude(a))).words,
        vec2(u32(is_less(a, b))),
    );
}
"""


def _pairs(rng):
    def any_bits():
        return rng.integers(0, 1 << 64, 20_000, np.uint64).view(np.float64)

    def short():
        """Of few digits, so that ties and exact results are common."""
        return np.ldexp(rng.integers(-40, 40, 20_000), rng.integers(-56, 56, 20_000))

    special, far = awkward_float64(), any_bits()
    near = rng.standard_normal(20_000)
    tiny = np.ldexp(near, rng.integers(-1074, -1015, near.size))
    huge = np.ldexp(rng.uniform(-1, 1, near.size), rng.integers(1020, 1025, near.size))
    neighbours = (far.view(np.int64) + rng.integers(-3, 4, far.size)).view(np.float64)
    sides = [
        (np.repeat(special, special.size), np.tile(special, special.size)),
        *((far, other) for other in (any_bits(), -neighbours, short())),
        *((near, other) for other in (near[::-1], near[::-1] * short(), short())),
        *((each, other) for each in (tiny, huge) for other in (each[::-1], near[::-1], short())),
        (short(), short()),
        (short() ** 2, short()),
    ]
    pairs = np.concatenate([np.stack(side, axis=1) for side in sides])
    return pairs[: len(pairs) // 64 * 64]


def test_soft_floats_round_as_the_hosts_do(plain_device, rng):
    with np.errstate(all="ignore"):
        pairs = _pairs(rng)
        a, b = pairs.T
        wanted = {"add": a + b, "multiply": a * b, "divide": a / b, "root": np.sqrt(np.abs(a))}
    found = run_compute(
        SHADER,
        inputs={"pairs": pairs.view(np.uint32)},
        constants={"PAIRS": len(pairs)},
        dispatch_workgroups=len(pairs) // 64,
        device=plain_device,
    )["found"]
    *results, less = found.view(np.int64)[..., 0].T

    for (name, want), got in zip(wanted.items(), results, strict=True):
        right = np.where(np.isnan(want), np.isnan(got.view(np.float64)), got == want.view(np.int64))
        assert right.all(), f"{name} of {pairs[~right][:5]}"
    assert np.array_equal(less != 0, a < b)
