"""A captured number that changes compiles once more, and then never again."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import _stand_ins, global_id
from tests.support import counting


@pytest.fixture(autouse=True)
def _nothing_seen_yet():
    _stand_ins._seen.cache_clear()


def compiles(device, action, values):
    """Whether each value compiled anything."""
    found = []
    for value in values:
        with counting(device) as made:
            action(value)
        found.append(made["compute_pipeline"] > 0)
    return found


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "u1", "f8", "i8"])
def test_a_threshold(either_device, rng, dtype):
    values = np.append(rng.random(500) * 100, [0.1, 30, 7]).astype(dtype)
    array = gr.asarray(values, device=either_device)

    def count(t):
        assert gr.reduce(array, ops.count, where=lambda v: v >= t) == (values >= t).sum()

    assert not any(compiles(either_device, count, [1.5, 2.5, 0.1, 30, 7.0, 99.9, 1.5, 0])[2:])
    for t in np.nan, np.inf, -np.inf, -1.0:
        count(t)


def test_floats_in_both_functions_of_a_host_array():
    values = np.float32([1, 2, 3, 4])
    for least, gain in (0, 1), (1.5, 2), (np.float32(2), -0.25), (np.float64(3), 1e30), (1e39, 3):
        got = gr.reduce(values, ops.sum, where=lambda v: least < v, transform=lambda v: v * gain)  # noqa: B023
        assert got == (values[values > np.float64(least)] * np.float32(gain)).sum()


def test_numbers_that_decide_more_than_a_constant():
    pixels = np.uint8([0, 3, 200])

    def looped(v, n):
        total = 0
        for k in range(n):
            total += v + k
        return total

    for n in 1, 2, 3, 0, 2:
        got = gr.reduce(
            pixels,
            ops.max,
            axis=(),
            transform=lambda v: (v**n, (v, 5, 7, 2 * v)[n], looped(v, n)),  # noqa: B023
        )
        want = [(v**n, (v, 5, 7, 2 * v)[n], looped(v, n)) for v in pixels.tolist()]
        assert_array_equal(got, want)
    for factor, dtype in (2, "u4"), (3, "u4"), (-3, "i4"), (2**30, "i8"), (0.5, "f4"), (5, "u4"):
        got = gr.reduce(pixels, ops.max, axis=(), transform=lambda v: v * factor)  # noqa: B023
        assert got.dtype == dtype
        assert_array_equal(got, pixels.astype(int) * factor)


def test_works_that_differ_in_a_number_keep_their_own(device):
    array = gr.asarray(np.arange(10, dtype="i4"))
    works = [gr.ReduceBuffer(array, ops.count, where=lambda v, t=t: v % 10 < t) for t in range(6)]
    for _ in range(2):
        assert [work.reduce_sync() for work in works] == [*range(6)]


def test_operators_kernels_and_keys(device):
    values = np.arange(1, 9, dtype="i4")
    array = gr.asarray(values)

    def use(n):
        def fill(out):
            out[global_id.x] = global_id.x * n

        out = np.zeros(4, "i4")
        gr.kernel(fill)(out)
        assert_array_equal(out, np.arange(4) * n)
        op = gr.BinOp(lambda a, b: a + b, 0, lift=lambda v: v // n)
        assert gr.reduce(array, op) == (values // n).sum()
        got = gr.reduce(array, ops.count, by=lambda v: v % n, groups=9)
        assert_array_equal(got, np.bincount(values % n, minlength=9))

    assert not any(compiles(device, use, [2, 3, 4, 5, 2])[2:])


@pytest.mark.parametrize("dtype", ["f4", "i2", "f8"])
def test_a_fill_value(either_device, rng, dtype):
    values = rng.integers(-4, 5, 300).astype(dtype)
    work = gr.ReduceBuffer(gr.asarray(values, device=either_device), ops.count)

    def count(fill):
        work.skip = [fill, 99]
        assert work.reduce_sync() == (values != fill).sum()

    assert not any(compiles(either_device, count, [1, -3, 4, 1, 77])[1:])
    count(0)
