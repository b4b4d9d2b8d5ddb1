"""`Sort`, `Unique` and a large `TopK`, against NumPy's stable sort."""

import math

import attrs
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from tests.back_doors import LaunchShape, as_adapter, bindings_of, chunks_of, patience, policy
from tests.support import awkward_float64, make_texture, new_device, random_values

# A discrete GPU's path, with tiles of 2,048 keys and warps that a CPU's subgroups hold.
ONE_PASS = policy(
    "CPU",
    {"sort": {math.inf: LaunchShape((256, 1), (8, 1), 2)}},
    is_cpu=False,
    waits=True,
    warp=4,
)
WITHOUT_BALLOTS = attrs.evolve(ONE_PASS, is_cpu=True, warp=32)


def order_of(values, descending=False, axis=-1):
    """Equal values keep their order in both directions, and all NaNs are equal."""
    with np.errstate(invalid="ignore"):
        wide = values.astype("f4") if values.dtype == ml_dtypes.bfloat16 else values
        levels = np.unique(wide.ravel(), return_inverse=True)[1].reshape(values.shape)
    return np.argsort(-levels if descending else levels, axis, stable=True)


def check(work, values):
    for work.descending in False, True:
        order = order_of(values.ravel(), work.descending)
        got = work.reduce_sync()
        if work.indices:
            assert_array_equal(got, order, strict=True)
        elif values.itemsize < 4:
            assert got.dtype == values.dtype
            assert_array_equal(got.astype("f4"), values.ravel()[order].astype("f4"))
        else:
            assert got.tobytes() == values.ravel()[order].tobytes()


def awkward_floats(rng, length, dtype="f4"):
    with np.errstate(all="ignore"):
        awkward = np.concatenate([awkward_float64(), [1e-40, -1e-45]]).astype(dtype)
    values = random_values(rng, dtype, length)
    return np.where(rng.random(length) < 0.2, rng.choice(awkward, length), values)


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param("CPU", marks=pytest.mark.directx),
        pytest.param(ONE_PASS, marks=pytest.mark.subgroups),
        WITHOUT_BALLOTS,
    ],
    ids=range(3),
)
@pytest.mark.parametrize("indices", [False, True])
def test_lengths_around_the_tiles(rng, policy, indices):
    rising = np.arange(5000, dtype="f4")
    lengths = 0, 1, 2, 33, 1023, 1024, 1025, 2047, 2048, 2049, 4096, 6145, 40_000
    with as_adapter(policy):
        work = gr.Sort(gr.asarray(rising), indices=indices)
        for values in *(awkward_floats(rng, n) for n in lengths), rising, -rising, rising * 0:
            work.source = gr.asarray(values)
            check(work, values)


def test_workgroups_that_never_wait_count_the_late_tiles_themselves(rng):
    values = awkward_floats(rng, 100_000)
    with as_adapter(ONE_PASS), patience(0):
        check(gr.Sort(gr.asarray(values), indices=True), values)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", "f2", ml_dtypes.bfloat16, "i4", "u4", "i8", "u8", "f8"]
)
def test_each_type_with_no_optional_feature(plain_device, rng, dtype):
    is_float = np.dtype(dtype).kind in "fV"
    values = awkward_floats(rng, 3000, dtype) if is_float else random_values(rng, dtype, 3000)
    check(gr.Sort(values, device=plain_device), values)


def test_float64_with_its_feature(rng):
    values = awkward_floats(rng, 3000, "f8")
    check(gr.Sort(values, indices=True), values)


def test_textures_views_and_chunks(device, rng):
    image = rng.integers(0, 256, (45, 70), "u1")
    check(gr.Sort(make_texture(device, image, "r8unorm"), indices=True), image)
    values = awkward_floats(rng, (45, 70))
    check(gr.Sort(gr.asarray(values).T[1:], indices=True), values.T[1:])
    with chunks_of(4000):
        check(gr.Sort(values, indices=True), values)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
@pytest.mark.parametrize("indices", [False, True])
def test_lines_short_and_long(rng, dtype, indices):
    work = gr.Sort(np.zeros((1, 1), dtype), indices=indices)
    for shape, work.axis in [
        ((50, 1), 1),
        ((300, 3), 1),
        ((70, 64), -1),
        ((65, 70), 0),
        ((3, 100, 5), 1),
        ((3, 2048), 1),
        ((2, 4097), 1),
        ((0, 5), 1),
        ((5, 0), 1),
    ]:
        values = awkward_floats(rng, shape) if dtype == "f4" else rng.integers(-9, 9, shape)
        work.source = values
        for work.descending in False, True:
            order = order_of(values, work.descending, work.axis)
            want = order if indices else np.take_along_axis(values, order, work.axis)
            got = work.reduce_sync()
            assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())


def test_what_is_left_out_comes_last_in_its_line():
    rows = np.float32([[3, np.nan, 1], [np.nan] * 3])
    got = gr.Sort(rows, axis=1, skip="nan", indices=True).reduce_sync()
    assert_array_equal(got, [[2, 0, -1], [-1] * 3])
    got = gr.Sort(np.int8([[3, 0, 1]]), True, axis=1, mask=[True, False, True]).reduce_sync()
    assert_array_equal(got, np.int8([[3, 1, 127]]), strict=True)


def test_a_missing_index_is_minus_one_in_a_texture(device):
    rows = np.float32([[3, np.nan, 1]])
    for work, dtype, want in [
        (gr.Sort(rows, indices=True, out="r32sint"), "i4", [2, 0, -1]),
        (gr.Sort(rows, indices=True, out="r32uint"), "u4", [2, 0, 2**32 - 1]),
        (gr.TopK(rows, 3, out="rgba32float"), "4f4", [[3, 0], [1, 2], [np.nan, -1]]),
    ]:
        work.axis, work.skip = 1, "nan"
        work.run()
        layout = {"bytes_per_row": 3 * np.dtype(dtype).itemsize}
        data = device.queue.read_texture({"texture": work.texture}, layout, (3, 1, 1))
        texels = np.frombuffer(data, dtype)
        assert_array_equal(texels[:, :2] if texels.ndim == 2 else texels, want)


@pytest.mark.parametrize("policy", ["CPU", ONE_PASS], ids=range(2))
def test_a_count_on_the_gpu_that_shrinks(rng, policy):
    values, least = rng.random(50_000, "f4"), gr.Param(0.0)
    count = gr.asarray(np.zeros(1, "u4"))
    with as_adapter(policy):
        chosen = gr.Select(gr.asarray(values), where=lambda v: v > least)
        work = gr.Sort(chosen, count_out=count)
        for least.value in 0.0, 0.9, 0.999, 2.0, 0.5:
            want = np.sort(values[values > np.float32(least.value)])
            assert_array_equal(work.reduce_sync(), want)
            assert count.numpy() == len(want)


@pytest.mark.parametrize("dtype", ["f4", "i1", "f8"])
def test_unique(rng, dtype):
    work, choices = gr.Unique(np.zeros(0, dtype)), [-0.0, 0, 3, 7, -2]
    for length in 0, 1, 5000:
        values = rng.choice(choices + [np.nan, -np.nan] * (dtype != "i1"), length).astype(dtype)
        work.source = values
        for got, want in zip(
            work.reduce_sync(), np.unique(values, return_counts=True), strict=True
        ):
            assert_array_equal(got, want, strict=True)
    assert gr.reduce(work.output["counts"], gr.ops.count) == len(want)


def test_top_k_is_the_first_k_of_a_sort(rng):
    values = awkward_floats(rng, 9000)
    work = gr.TopK(values, 5000)
    for work.k, work.largest in (5000, True), (20_000, False), (10, False):
        assert_array_equal(work.reduce_sync().indices, order_of(values, work.largest)[: work.k])


def test_what_it_cannot_do_is_refused(device):
    values = gr.asarray(np.zeros((300, 100), "f4"))
    for properties, message in [
        ({"components": 2}, "one number for each element"),
        ({"axis": (0, 1)}, "one axis"),
        ({"out": "r32float"}, "only with an axis"),
        ({"weights": values}, "weigh nothing"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            gr.Sort(values, **properties).reduce_sync()
    with pytest.raises(gr.ReduceError, match="no offsets"):
        _ = gr.Sort(values).offsets
    with bindings_of(device, 1 << 16), pytest.raises(gr.ReduceError, match="sorts at most 16,383"):
        gr.Sort(values).reduce_sync()


@pytest.mark.parametrize("kind", ["DISCRETE", "INTEGRATED"])
def test_a_device_with_the_least_workgroup_memory(rng, kind):
    small = new_device(required_limits={"max-compute-workgroup-storage-size": 16384})
    values = rng.integers(-999, 999, 20000)
    with as_adapter(kind):
        got = gr.Sort(values, indices=True, device=small).reduce_sync()
    assert_array_equal(got, np.argsort(values, kind="stable"))
