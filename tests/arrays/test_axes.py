"""Reductions along axes, of arrays and of buffers with a shape."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import (
    DIGITS,
    WEIGHTED,
    assert_each_line,
    assert_same,
    every_choice_of_axes,
    expected,
)
from tests.back_doors import as_adapter, bindings_of
from tests.support import LONG, counting, make_buffer, random_values, read_result, run

BOTH = pytest.mark.parametrize("op", [WEIGHTED, DIGITS], ids=["commutative", "ordered"])


def reduce_buffer(device, array, op, axis, **properties):
    buffer = make_buffer(device, array)
    return gr.reduce(buffer, op, dtype=array.dtype, shape=array.shape, axis=axis, **properties)


@BOTH
@pytest.mark.parametrize("shape", [(3, 4, 2, 5, 8), (2, 1, 7, 3, 5)])
def test_every_choice_of_axes(device, rng, op, shape):
    array = random_values(rng, "u4", shape)
    for axis in every_choice_of_axes(len(shape)):
        want = expected(op, array, axis)
        assert_same(gr.reduce(array, op, axis=axis), want)
        assert_same(reduce_buffer(device, array, op, axis), want)


@pytest.mark.parametrize("axis", [None, 1, -1, (2, 0), [-1, 1], (), np.int64(0), (0, 1, 2)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_shapes_are_those_of_numpy(device, rng, axis, keepdims):
    array = random_values(rng, "u4", (3, 1, 5))
    shape = array.sum(tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdims).shape
    want = expected(WEIGHTED, array, axis).reshape(shape)
    for got in (
        gr.reduce(array, WEIGHTED, axis=axis, keepdims=keepdims),
        reduce_buffer(device, array, WEIGHTED, axis, keepdims=keepdims),
    ):
        assert_same(got, want)
        assert isinstance(got, np.ndarray if shape else np.generic)


@BOTH
@pytest.mark.parametrize("profile", ["CPU", "DISCRETE"])
@pytest.mark.directx
def test_short_rows_long_rows_and_columns(device, rng, op, profile):
    shapes = [(1000, 3), (700, 16), (45, 100), (3, 70_001), (2, 66_000), (9000, 20), (301, 516)]
    shapes += [(150_000, 2), *(rng.integers(1, 1200, (60 if LONG else 3, 2)))]
    with as_adapter(profile):
        for shape in shapes:
            array = random_values(rng, "u4", shape)
            for axis in 0, 1:
                assert_same(reduce_buffer(device, array, op, axis), expected(op, array, axis))


BUILT_INS = [name for name in ops.__all__ if name != "fuse"]
PLAIN = ops.fuse(**{n: getattr(ops, n) for n in BUILT_INS if n not in ("stats", "var", "std")})


@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("op", [PLAIN, ops.stats], ids=["fused", "stats"])
def test_every_built_in_along_axes(rng, op, dtype):
    array = random_values(rng, dtype, (13, 40))
    array[3], array[:, 7] = 0, array.max()
    if dtype == "f4":
        array[5, 9], array[6, 2] = np.nan, -np.inf
    for axis in 0, 1:
        got = gr.reduce(array, op, axis=axis)
        for name, field in zip(got._fields, got, strict=True):
            assert_each_line(name, field, array, axis)


@pytest.mark.parametrize(("name", "dtype"), [("argmin", "u1"), ("any", "bool"), ("mean", "f2")])
def test_small_elements_in_columns_of_four(rng, name, dtype):
    array = random_values(rng, dtype, (3, 24))
    assert_each_line(name, gr.reduce(array, getattr(ops, name), axis=0), array, 0)


@pytest.mark.directx
def test_a_python_operator_with_a_tuple(rng):
    array = rng.uniform(0.5, 1.5, (6, 30)).astype("f4")
    op = gr.BinOp(lambda a, b: (a[0] * b[0], a[1] + b[1]), (1.0, 0), lift=lambda x: (x, 1))
    product, count = gr.reduce(array, op, axis=1)
    np.testing.assert_allclose(product, array.prod(1, "f8"), rtol=1e-5)
    assert count.tolist() == [30] * 6


@pytest.mark.parametrize("axis", [0, 1])
def test_long_float_sums_stay_accurate(device, axis):
    array = np.full((2, 400_000) if axis else (200_000, 4), 0.1, "f4")
    assert_each_line("sum", reduce_buffer(device, array, ops.sum, axis), array, axis)


@BOTH
def test_a_source_and_a_result_larger_than_a_binding(device, rng, op):
    array = random_values(rng, "u4", (3, 4, 2, 132))
    for axis in every_choice_of_axes(4)[:-1]:
        with bindings_of(device, 2048):
            got = reduce_buffer(device, array, op, axis)
        assert_same(got, expected(op, array, axis))


@pytest.mark.parametrize("offset", [0, 1, 6, 8, 301])
def test_an_offset_a_count_and_components(device, rng, offset):
    numbers = random_values(rng, "u1", 1000)
    buffer, array = make_buffer(device, numbers), numbers[offset : offset + 480].reshape(5, 8, 12)
    part = {"dtype": "u1", "source_offset": offset, "count": 480}
    for axis in 0, 1, 2:
        got = gr.reduce(buffer, WEIGHTED, shape=(5, -1, 12), axis=axis, **part)
        assert_same(got, expected(WEIGHTED, array, axis))
    for axis in 0, 1, (0, 1):
        got = gr.reduce(buffer, WEIGHTED, shape=(5, 8), components=12, axis=axis, **part)
        assert_same(got, expected(WEIGHTED, array, axis))


def test_padding_at_the_end_of_a_buffer_is_not_part_of_the_shape(device, rng):
    array = random_values(rng, "u1", (3, 7))
    for axis in None, 0, 1:
        assert_same(reduce_buffer(device, array, WEIGHTED, axis), expected(WEIGHTED, array, axis))
    buffer = make_buffer(device, array)
    assert gr.reduce(buffer, WEIGHTED, dtype="u1", shape=(-1, 7), axis=1).shape == (3,)


def test_forced_launch_shapes(device, rng):
    array = random_values(rng, "u4", (150, 333))
    forced = {"force_workgroup_length": 7, "block_length": 3, "force_max_workgroups": 50}
    for axis in 0, 1:
        got = reduce_buffer(device, array, DIGITS, axis, **forced)
        assert_same(got, expected(DIGITS, array, axis))


@pytest.fixture(params=["CPU", "DISCRETE"])
def each_profile(request):
    with as_adapter(request.param):
        yield


def test_shape_axis_and_keepdims_are_reactive(device, rng, each_profile):
    array = random_values(rng, "u4", (14, 15))
    reducer = gr.ReduceBuffer(make_buffer(device, array), WEIGHTED, dtype="u4", shape=(14, 15))
    assert reducer.reduce_sync() == expected(WEIGHTED, array)
    reducer.axis = 0
    assert_same(reducer.reduce_sync(), expected(WEIGHTED, array, 0))

    rebuilds = []
    reducer.rebuilds.subscribe(rebuilds.append)
    reducer.shape, reducer.axis, reducer.keepdims = (10, 21), -1, True
    with counting(device) as made:
        run(device, reducer)
    assert_same(read_result(reducer), expected(WEIGHTED, array.reshape(10, 21), 1)[:, None])
    assert made["compute_pipeline"] == 0
    assert rebuilds == [(("bindings", "result"), ("axis", "keepdims", "shape"))]

    result, reducer.source = reducer.result, make_buffer(device, array + 1)
    assert_same(reducer.reduce_sync()[:, 0], expected(WEIGHTED, array.reshape(10, 21) + 1, 1))
    assert reducer.result is result
    with counting(device) as made:
        run(device, reducer)
    assert not made

    reducer.shape, reducer.axis = (5, 6, 7), (0, 2)
    assert_same(
        reducer.reduce_sync().ravel(), expected(WEIGHTED, array.reshape(5, 6, 7) + 1, (0, 2))
    )
    assert "pipelines" in rebuilds[-1].what


def test_a_param_changes_an_axis_reduction_without_compiling(device, rng):
    array, limit = random_values(rng, "f4", (5, 9)), gr.Param(0.0)
    buffer = make_buffer(device, array)
    reducer = gr.ReduceBuffer(buffer, ops.count, shape=(5, 9), axis=1, where=lambda x: x > limit)
    assert_same(reducer.reduce_sync(), (array > 0).sum(1))
    limit.value = 50.0
    with counting(device) as made:
        assert_same(reducer.reduce_sync(), (array > 50).sum(1))
    assert made["compute_pipeline"] == 0


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"shape": (5, 3)}, "does not fit the 12 elements"),
        ({"shape": (2, 3)}, "does not fit the 12 elements"),
        ({"shape": (-1, 5)}, "does not fit the 12 elements"),
        ({"shape": (-1, -1)}, "only one length"),
        ({"shape": (-2, -6)}, "at least -1"),
        ({"shape": (3.0, 4)}, "must be an integer"),
        ({"shape": (3, 4), "axis": 2}, "out of range"),
        ({"axis": 1}, "out of range"),
    ],
)
def test_a_shape_or_axis_that_does_not_fit_is_refused(device, properties, message):
    with pytest.raises(gr.ReduceError, match=message):
        gr.reduce(make_buffer(device, np.ones(12, "f4")), ops.sum, **properties)
