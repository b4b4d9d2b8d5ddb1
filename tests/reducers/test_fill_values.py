"""A number as `skip`."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.support import make_texture

NETCDF_FILL = 9.969209968386869e36


def left_out(values, skip, **properties):
    kept = gr.Select(values, skip=skip, indices=True, **properties).reduce_sync()
    return np.setdiff1d(np.arange(len(values)), kept).tolist()


@pytest.mark.parametrize(
    ("dtype", "values", "skip", "want"),
    [
        ("f4", [1, 0.1, -9999.9, NETCDF_FILL], [0.1, -9999.9, NETCDF_FILL], [1, 2, 3]),
        # NumPy does not round a number that has a type of its own.
        ("f4", [0.1, 0.5, 0.3], (np.float64(0.1), np.float64(0.5), np.float32(0.3)), [1, 2]),
        (
            "f4",
            [0, -0.0, 1e-45, np.nan, np.inf, -np.inf],
            [0, np.nan, np.inf, 10**400],
            [0, 1, 3, 4],
        ),
        ("f4", [np.nan, np.inf, 2, 3], ["nonfinite", 2, "nan"], [0, 1, 2]),
        ("f2", [0.1, 0.2], 0.1, [0]),
        (ml_dtypes.bfloat16, [0.1, 0.2], 0.1, [0]),
        ("u1", [255, 0, 1, 2], [-1, 256, 1.5, 2.0, np.inf, "nan"], [3]),
        ("i2", [-32768, 5], np.array(-32768), [0]),
        ("bool", [True, False], 0, [1]),
    ],
)
def test_a_number_is_compared_in_the_sources_type(dtype, values, skip, want):
    assert left_out(np.array(values, dtype), skip) == want


@pytest.mark.parametrize(
    ("dtype", "values", "skip", "want"),
    [
        ("i8", [2**62, 2**62 + 1, -(2**63), 1, 2**32 + 1], [2.0**62, -(2**63), 1], [0, 2, 3]),
        ("u8", [2**64 - 1, 2**64 - 2, 2**63], [2**64 - 2, -1, 2.0**64], [1]),
        ("f8", [0.1, np.float32(0.1), -0.0, 5e-324], np.array([0.1, 0]), [0, 2]),
    ],
)
def test_64_bits_are_compared_exactly(either_device, dtype, values, skip, want):
    assert left_out(np.array(values, dtype), skip, device=either_device) == want


def test_it_sees_each_member_of_a_zip_but_not_weights_or_results():
    a, b = np.array([-1, 2, 3, 7], "i2"), np.array([1, -1, 4, 2], "f4")
    got = gr.reduce(
        gr.zip(a, b), ops.stats, transform=lambda a, b: a - b, weights=[1, 1, -1, 3], skip=-1
    )
    assert (got.count, got.min, got.sum) == (2, -1, 16)


@pytest.mark.slow
def test_each_channel_by_itself_and_as_a_property(device):
    image = np.array([[[255, 1, 0, 0], [3, 255, 0, 0], [4, 6, 1, 0]]], "u1")
    skip = [255]
    work = gr.ReduceTexture(make_texture(device, image), ops.sum, source_component="rgb", skip=skip)
    assert_array_equal(work.reduce_sync(), [7, 7, 1])
    skip.append(4)
    work.skip = skip
    assert work.skip == [255, 4]
    assert_array_equal(work.reduce_sync(), [3, 7, 1])


def test_calls_with_equal_numbers_of_other_types():
    values = np.array([0.1, 1], "f4")
    assert [gr.reduce(values, ops.count, skip=x) for x in (0.1, np.float64(0.1), 0.1)] == [1, 2, 1]


@pytest.mark.parametrize(
    ("skip", "message"),
    [
        (True, 'write skip="nan"'),
        ("inf", "a number such as a fill value"),
        ([1, None], "not NoneType"),
        (np.isnan, "where= and mask= take"),
        (np.zeros((2, 2), bool), "where= and mask= take"),
        (1j, "not complex"),
    ],
)
def test_what_is_no_fill_value(skip, message):
    with pytest.raises(gr.ReduceError, match=message):
        gr.reduce(np.ones(3), ops.sum, skip=skip)


def test_a_function_gets_no_vector_with_a_fill_value():
    rows = gr.vectors(np.array([[1, 2], [-9, 5], [3, -9], [4, 4]], "f4"))
    assert gr.reduce(rows, ops.sum, transform=lambda p: p[0] * p[1], skip=-9) == 18
    assert_array_equal(gr.reduce(rows, ops.sum, skip=-9), [8, 11])
