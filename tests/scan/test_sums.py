"""Running sums have NumPy's types, and those of floats that are not negative never fall."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from tests.back_doors import as_adapter
from tests.support import too_long_for_swiftshader


@pytest.mark.parametrize(
    "values",
    [np.uint8([200, 100, 50]), np.int8([90, 30, 20]), np.int32([2**30] * 3), np.ones(3, bool)],
)
def test_integers_add_up_in_64_bits_unless_a_dtype_is_given(plain_device, values):
    work = gr.PrefixScan(values, device=plain_device)
    assert_array_equal(work.reduce_sync(), values.cumsum(), strict=True)
    for work.dtype in np.float32, np.uint8:
        assert_array_equal(work.reduce_sync(), values.cumsum(dtype=work.dtype), strict=True)


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_a_cdf_never_falls(device, rng, adapter):
    if adapter != "CPU":
        too_long_for_swiftshader(device)
    values = rng.random(1 << 20, "f4") ** 20
    image = gr.asarray(values.reshape(64, -1))
    with as_adapter(adapter):
        for source, axis in (gr.asarray(values), None), (image, 1), (image, 0):
            got = gr.PrefixScan(source, axis=axis).reduce_sync()
            assert (np.diff(got, axis=axis or 0) >= 0).all()
            want = values.reshape(source.shape).cumsum(axis, "f8")
            np.testing.assert_allclose(got, want, 1e-6, 1e-37)


def test_a_cdf_never_falls_within_a_group(rng):
    values, labels = rng.random(100_000, "f4") ** 20, rng.integers(0, 3, 100_000)
    got = gr.PrefixScan(values, by=labels).reduce_sync()
    assert all((np.diff(got[labels == k]) >= 0).all() for k in range(3))


def test_several_axes_are_scanned_in_turn(rng):
    volume = rng.integers(-99, 99, (5, 40, 300), "i4")
    work = gr.PrefixScan(volume, axis=(0, -1))
    assert_array_equal(work.reduce_sync(), volume.cumsum(0).cumsum(2), strict=True)
    work.op, work.axis = gr.ops.max, (1, 2)
    want = np.maximum.accumulate(np.maximum.accumulate(volume, 1), 2)
    assert_array_equal(work.reduce_sync(), want, strict=True)


def test_a_sum_in_64_bits_goes_on_from_the_total_of_another(plain_device):
    for values, start in (np.int32([5, -7, 2**30]), -(2**40)), (np.uint8([200, 100, 50]), 2**63):
        scan = gr.PrefixScan(values, initial=start, device=plain_device)
        assert scan.reduce_sync().tolist() == [start + each for each in values.cumsum().tolist()]
    scan.segments = [0, 1, 3]
    assert scan.reduce_sync().tolist() == [start + 200, start + 100, start + 150]


def test_a_sum_into_bools_is_refused():
    with pytest.raises(gr.ReduceError, match=r"ops\.any"):
        gr.PrefixScan(np.ones(3, bool), dtype=bool).reduce_sync()
