"""`ops.fsum` gives the bits of `math.fsum`, however the elements are cut up."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.groups.oracle import for_each, groups_of
from tests.support import LONG, exact_sum, make_texture, random_values, too_long_for_swiftshader


def scattered(rng, dtype, shape, spread=None):
    """Floats whose exponents lie within `spread` of each other, or anywhere. Most cancel."""
    info, size = np.finfo(dtype), math.prod(np.atleast_1d(shape))
    least, greatest = info.minexp - info.nmant, info.maxexp - 24
    if spread is not None:
        least = rng.integers(least, greatest - spread)
        greatest = least + spread
    values = np.ldexp(rng.uniform(-1, 1, size), rng.integers(least, greatest + 1, size))
    values = np.sort(values.astype(dtype))
    values[: size // 3] = -values[size - size // 3 :]
    return rng.permutation(values).reshape(shape)


def awkward(dtype):
    info = np.finfo(dtype)
    tiny, half_ulp = info.smallest_subnormal, 2.0**-53
    lists = [
        [],
        [-0.0],
        [tiny] * 70,
        [-tiny, info.tiny],
        [1, half_ulp],
        [1, half_ulp, tiny],
        [1, half_ulp, half_ulp * 2],
        [-1, -half_ulp, tiny],
        [info.max, 1, -info.max],
        [1, np.inf, -5],
        [-np.inf, info.max],
        [np.inf, -np.inf],
        [1, np.nan],
        [-np.nan, np.inf],
        # The most that two words must hold: full digits, at both ends of a round's exponents.
        *([sign * (2 - info.eps)] * 4096 for sign in (1, -1)),
        *([1] + [(info.eps - 2) * 2.0**-k] * 4095 for k in (26, 27, 28)),
    ]
    return [np.array(each, dtype) for each in lists]


def assert_same_bits(got, want):
    assert got.dtype == np.float64
    assert_array_equal(got, want)
    assert not (np.signbit(got) & (got == 0)).any()


@pytest.mark.parametrize(
    ("profile", "shape"),
    [
        ("CPU", {}),
        ("CPU", {"block_length": 7, "force_workgroup_length": 3}),
        ("DISCRETE", {}),
        *[("INTEGRATED", {"block_length": 8, "force_max_workgroups": 2})] * LONG,
    ],
)
def test_float32_under_any_launch_shape(plain_device, rng, profile, shape):
    arrays = [scattered(rng, "f4", 20_011, spread) for spread in (0, 20, 30, 60, None)]
    with as_adapter(profile):
        work = gr.ReduceBuffer(gr.asarray(arrays[0], device=plain_device), ops.fsum, **shape)
        for values in *arrays, *awkward("f4"), np.full(99, np.finfo("f4").max):
            work.source = gr.asarray(values, device=plain_device)
            assert_same_bits(work.reduce_sync(), exact_sum(values))


def test_a_texture_in_batches_of_32(device, rng):
    too_long_for_swiftshader(device)
    images = [scattered(rng, "f4", (70, 300), spread) for spread in (25, None)]
    images += [each.reshape(32, 128) for each in awkward("f4") if each.size == 4096]
    with as_adapter("DISCRETE"):
        for image in images:
            assert_same_bits(gr.reduce(make_texture(device, image), ops.fsum), exact_sum(image))


def test_channels_and_selection(device, rng):
    image = scattered(rng, "f4", (9, 31, 4))
    image[2, 3:9, 1] = np.nan
    got = gr.reduce(make_texture(device, image), ops.fsum, source_component="rgb", skip="nan")
    assert_same_bits(got, [exact_sum(each[~np.isnan(each)]) for each in image.T[:3]])


@pytest.mark.slow
def test_float64_in_any_chunks(plain_device, rng):
    def total(values):
        return gr.reduce(values, ops.fsum, device=plain_device)

    values = scattered(rng, "f8", 5003)
    for size in 4096, 1 << 14:
        with chunks_of(size):
            assert_same_bits(total(values), exact_sum(values))
    greatest = np.finfo("f8").max
    with chunks_of(4):
        for values in awkward("f8")[:14]:
            assert_same_bits(total(values), exact_sum(values))
        # Here math.fsum raises, since its partial sums overflow.
        assert total(np.array([greatest, greatest, -greatest])) == greatest
        assert total(np.array([-greatest, -greatest])) == -np.inf


@pytest.mark.parametrize("dtype", ["i8", "u8", "i4", "f2", *["u4", "i1", "bool"] * LONG])
def test_other_types(plain_device, rng, dtype):
    values = random_values(rng, dtype, 3000)
    values[::7] = 0
    assert_same_bits(gr.reduce(values, ops.fsum, device=plain_device), math.fsum(values.tolist()))


LABELS = np.random.default_rng(0).integers(-1, 5, (13, 40))
GROUPINGS = {
    "columns": {"axis": 0},
    "segments": {"segments": [0, 0, 5, 13]},
    "labels": {"by": LABELS, "groups": 6},
    "tiles": {"tile_size": (16, 5)},
}


@pytest.mark.parametrize(
    ("grouping", "dtype"),
    [(each, "f4") for each in GROUPINGS]
    + [(each, "f8") for each in GROUPINGS if LONG or each == "labels"],
)
def test_groups(rng, grouping, dtype):
    values, given = scattered(rng, dtype, LABELS.shape), GROUPINGS[grouping]
    values[LABELS == 1] = np.where(values[LABELS == 1] > 0, np.inf, 1)
    values[0, LABELS[0] == 2], values[1, LABELS[1] == 3] = -np.inf, np.nan
    for each in values, scattered(rng, dtype, LABELS.shape):
        want = for_each(groups_of(each.shape, **given), each, lambda x, _: exact_sum(x))
        assert_same_bits(gr.reduce(gr.asarray(each), ops.fsum, **given), want)


def test_fused_and_by_label_in_several_bindings(device, rng):
    labels = np.tile(LABELS, (5, 1))
    values = scattered(rng, "f4", labels.shape)
    source, op = gr.asarray(values), ops.fuse(total=ops.fsum, n=ops.count)
    with bindings_of(device, 4096):
        got = gr.reduce(source, op, by=labels)
    assert_same_bits(got.total, [exact_sum(values[k == labels]) for k in range(5)])


@pytest.mark.parametrize("dtype", ["f4", *["f8"] * LONG])
def test_running_sums(rng, dtype):
    values = scattered(rng, dtype, 9000)
    want = [float(each) for each in np.cumsum([Fraction(x) for x in values.tolist()])]
    assert_same_bits(gr.PrefixScan(gr.asarray(values), ops.fsum).reduce_sync(), want)


def test_over_frames(rng):
    frames = scattered(rng, "f4", (40, 6))
    work = gr.Accumulate(gr.asarray(frames[0]), ops.fsum)
    for frame in frames:
        work.source = gr.asarray(frame)
        got = work.reduce_sync()
    assert_same_bits(got, [exact_sum(each) for each in frames.T])


@pytest.mark.parametrize("op", [ops.fsum, ops.fuse(exact=ops.fsum, mean=ops.mean)])
def test_weights_are_refused(op):
    with pytest.raises(gr.ReduceError, match="fsum takes no weights; multiply in a transform"):
        gr.reduce(np.ones(3), op, weights=np.ones(3))


def test_windows_and_regions(rng):
    values = scattered(rng, "f4", 300)
    got = gr.reduce(values, ops.fsum, window=40, trailing=True)
    assert_same_bits(got, [exact_sum(values[max(k - 39, 0) : k + 1]) for k in range(300)])
    got = gr.reduce(values, ops.fsum, regions=[(0, 200), (150, 99)])
    assert_same_bits(got, [exact_sum(values[:200]), exact_sum(values[150:249])])
