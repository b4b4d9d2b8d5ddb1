"""Whole arrays: their types, their layouts in memory, masks and refusals."""

import ml_dtypes
import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, WEIGHTED, assert_each_line, assert_same, expected
from tests.support import assert_reduced, make_buffer, make_texture, need_features, random_values

ENDS_AND_SUM = ops.fuse(min=ops.min, argmax=ops.argmax, sum=ops.sum)
NARROW = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "f2", ml_dtypes.bfloat16, "f4"]


@pytest.mark.parametrize("dtype", [*NARROW, "f8", "i8", "u8"], ids=lambda d: np.dtype(d).name)
def test_every_element_type_in_either_byte_order(device, rng, dtype):
    dtype = np.dtype(dtype)
    if dtype.itemsize == 8:
        need_features(device, "shader-int64", "shader-f64")
    values = random_values(rng, dtype, (3, 337))
    swapped = [] if dtype.name == "bfloat16" else [values.astype(dtype.newbyteorder())]
    for array in values, values[:, :-1].copy(), *swapped:
        assert_reduced("fused", gr.reduce(array, ENDS_AND_SUM), array.astype(dtype))


def test_float64_is_not_narrowed(either_device):
    found = gr.reduce([1e300, 1 + 2**-50, 3.0], ENDS_AND_SUM, device=either_device)
    assert found == (1 + 2**-50, 0, 1e300)


def _unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def _field_of_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.transpose(1, 2, 0),
    "reversed": lambda a: a[::-1, :, ::-1],
    "stepped": lambda a: a[1:, ::2, 3::3],
    "broadcast": lambda a: np.broadcast_to(a[:, :1], (4, *a.shape)),
    "overlapping": lambda a: np.lib.stride_tricks.sliding_window_view(a[0, 0], 5),
    "unaligned": _unaligned,
    "field": _field_of_records,
    "no axes": lambda a: a[1, 2, 3, ...],
    "many axes": lambda a: a.reshape(5, *[1] * 40, 6, -1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("op", [WEIGHTED, DIGITS], ids=["commutative", "ordered"])
def test_indices_and_order_are_row_major_whatever_the_strides(rng, layout, op):
    array = LAYOUTS[layout](random_values(rng, "u4", (5, 6, 19)))
    for axis in [None] + [0, -1, (0, -1)] * (array.ndim > 0):
        assert_same(gr.reduce(array, op, axis=axis), expected(op, array, axis))


def test_a_read_only_mapped_file(rng, tmp_path):
    array = random_values(rng, "u4", (40, 50))
    np.save(tmp_path / "array.npy", array)
    mapped = np.load(tmp_path / "array.npy", mmap_mode="r")
    assert gr.reduce(mapped, WEIGHTED) == expected(WEIGHTED, array)


def test_anything_that_numpy_takes_as_an_array(rng):
    array = random_values(rng, "u4", (3, 4))

    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return array

    for source in Wrapper(), list(array), [list(row) for row in array], array.data, lambda: array:
        assert gr.reduce(source, WEIGHTED) == expected(WEIGHTED, array)
    assert gr.reduce(np.uint32(5), WEIGHTED) == 12


def test_masked_elements_are_left_out_and_keep_their_places(rng):
    values = random_values(rng, "f4", (9, 44))
    hidden = rng.random(values.shape) < 0.4
    hidden[3] = True
    values[hidden] = np.nan
    masked = np.ma.masked_array(values, hidden)
    op = ops.fuse(count=ops.count, sum=ops.sum, max=ops.max)
    for axis in None, 0, 1:
        assert_each_line("fused", gr.reduce(masked, op, axis=axis), masked, axis)
        places = np.where(hidden.all(axis), -1, masked.argmax(axis))
        assert_same(gr.reduce(masked, ops.argmax, axis=axis), places)
    assert gr.reduce(np.ma.masked_array(np.float32(1), True), op).count == 0
    assert gr.reduce(np.ma.masked_array(values[:, :3]), op).count == 27


def test_skip_where_and_transform_run_in_that_order(rng):
    values = random_values(rng, "f4", (7, 301))
    values[2, 5], values[4, 9] = np.nan, np.inf
    selection = {"skip": "nonfinite", "where": lambda x: x > 0, "transform": "-2.0 * x"}
    chosen = -2 * np.ma.masked_where(~np.isfinite(values) | (values <= 0), values)
    for axis in None, 0, 1:
        assert_each_line("sum", gr.reduce(values, ops.sum, axis=axis, **selection), chosen, axis)


@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0), (3, 0, 4), (0, 0)])
def test_empty_arrays_give_what_selecting_nothing_does(device, shape):
    array = np.zeros(shape, np.uint32)
    buffer = make_buffer(device, np.ones(4, np.uint32))
    for axis in None, 0, -1:
        want = expected(WEIGHTED, array, axis)
        assert_same(gr.reduce(array, WEIGHTED, axis=axis), want)
        assert_same(gr.reduce(buffer, WEIGHTED, dtype="u4", count=0, shape=shape, axis=axis), want)


def test_the_given_device_and_cache_do_the_work(plain_device):
    cache, array = gr.PipelineCache(), np.arange(9, dtype=np.uint32)
    for _ in range(2):
        got = gr.reduce(array, WEIGHTED, device=plain_device, pipeline_cache=cache)
        assert got == expected(WEIGHTED, array)
    assert (cache.misses, cache.hits) == (1, 1)


@pytest.mark.parametrize(
    ("source", "properties", "kind", "message"),
    [
        (np.ones(3, "c8"), {}, TypeError, "complex64"),
        (np.array(["a"]), {}, TypeError, "the source holds <U1"),
        (np.zeros(2, "M8[s]"), {}, TypeError, "dtype must be one of"),
        (np.ones(3, "f4"), {"where": np.ones(3)}, TypeError, "array of bools"),
        ([[1.0], [2.0, 3.0]], {}, TypeError, "cannot make an array"),
        ("text", {}, TypeError, "or an array, not str"),
        (None, {}, TypeError, "or an array, not NoneType"),
        (np.ones(3, "f4"), {"axis": 1}, np.exceptions.AxisError, "out of range"),
        (np.ones(3, "f4"), {"axis": -99}, np.exceptions.AxisError, "out of range"),
        (np.ones(3, "f4"), {"axis": (0, -1)}, ValueError, "twice"),
        (np.ones(3, "f4"), {"axis": 0.0}, TypeError, "axis must be an integer"),
        (np.ones(3, "f4"), {"keepdims": "yes"}, TypeError, "True or False"),
        (np.ones(3, "f4"), {"dtype": "f8"}, TypeError, "takes no 'dtype'"),
    ],
)
def test_bad_arguments_are_refused(source, properties, kind, message):
    with pytest.raises(gr.ReduceError, match=message) as caught:
        gr.reduce(source, ops.sum, **properties)
    assert isinstance(caught.value, kind)


def test_a_texture_has_no_components(device):
    with pytest.raises(gr.ReduceError, match="a texture takes no 'components'"):
        gr.reduce(make_texture(device, np.ones((2, 2), "f4")), ops.sum, components=2)
