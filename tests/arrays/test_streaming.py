"""Arrays that go to the GPU in several chunks."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.algorithms._lines import Indexing
from gpureduce.api._reduce_host import MERGE_WIDTH, ReduceHost
from tests.arrays.support import DIGITS, WEIGHTED, assert_same, every_choice_of_axes, expected
from tests.back_doors import chunks_of
from tests.support import LONG, assert_reduced, random_values


class Lazy:
    """Remembers the size of each read."""

    def __init__(self, array):
        self._array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def _lazy_array(self):
        return self

    def __getitem__(self, box):
        assert all(isinstance(part, slice) for part in box)
        self.reads.append(self._array[box].size)
        return self._array[box]


@pytest.mark.parametrize("op", [WEIGHTED, DIGITS], ids=["commutative", "ordered"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_choice_of_axes_in_chunks(rng, op, order):
    array = np.asarray(random_values(rng, "u4", (5, 6, 70)), order=order)
    with chunks_of(2000):
        for axis in every_choice_of_axes(3):
            assert_same(gr.reduce(array, op, axis=axis), expected(op, array, axis))


@pytest.mark.parametrize("chunks", [2, 7, 8, 9, 63, 64, 65, 73])
def test_any_number_of_chunks_merge_in_order_and_finish_once(rng, chunks):
    array = random_values(rng, "u4", 64 * chunks - 5)
    with chunks_of(256):
        assert gr.reduce(array, DIGITS) == expected(DIGITS, array)


def test_a_float_sum_stays_accurate_over_thousands_of_chunks():
    array = np.full(16 * 2000, 0.1, np.float32)
    with chunks_of(64):
        assert_reduced("sum", gr.reduce(array, ops.sum), array)


@pytest.mark.directx
def test_statistics_merge_before_they_finish(rng):
    array = (1e4 + rng.standard_normal(20_000) + np.linspace(0, 3, 20_000)).astype("f4")
    with chunks_of(4096):
        assert_reduced("stats", gr.reduce(array, ops.stats), array)


def test_the_first_of_equals_wins_across_chunks_in_any_layout():
    array = np.zeros((40, 50), np.float32, order="F")
    array[30, 2] = array[11, 45] = 1
    with chunks_of(1024):
        assert gr.reduce(array, ops.argmax) == 11 * 50 + 45


def test_masks_are_cut_with_their_arrays(rng):
    values = random_values(rng, "u4", (31, 45))
    masked = np.ma.masked_array(values, rng.random(values.shape) < 0.5).T
    with chunks_of(1000):
        for axis in None, 0, 1:
            want = expected(WEIGHTED, masked.filled(0), axis)
            assert_same(gr.reduce(masked, WEIGHTED, axis=axis), want)


@pytest.mark.parametrize("axis", [None, 0, (0, 2)])
def test_a_lazy_array_is_read_once_in_bounded_parts(rng, axis):
    array = random_values(rng, "u4", (5, 30, 41))
    lazy = Lazy(array)
    with chunks_of(2048):
        got = gr.reduce(lazy, WEIGHTED, axis=axis)
    assert_same(got, expected(WEIGHTED, array, axis))
    assert max(lazy.reads) <= 512
    assert sum(lazy.reads) == array.size


def test_a_lazy_array_that_breaks_its_promise_is_refused():
    lazy = Lazy(np.ones(4, np.float64))
    lazy.dtype = np.dtype(np.float32)
    with pytest.raises(gr.ReduceError, match="promised a chunk of float32"):
        gr.reduce(lazy, ops.sum)


@pytest.mark.parametrize("peak", [(0, 0), (3, 17), (3, 18), (8, 39)])
def test_indices_carry_past_32_bits_within_a_chunk(peak):
    array = np.zeros((9, 40), np.float32)
    array[peak] = 1
    # As a block of a far larger array, whose element (3, 18) has the index 5 × 2³².
    first = 5 * 2**32 - 3018
    reducer = ReduceHost(array, ops.argmax)
    got = reducer.decode(reducer.fold(Indexing(first, (1000, 1)), finishes=True), ())
    assert got == first + 1000 * peak[0] + peak[1]


def test_merged_counts_are_exact_past_32_bits():
    reducer = ReduceHost(np.ones(7, np.float32), ops.count)
    state = one = reducer.fold(Indexing(0, (1,)), finishes=False)
    for _ in range(12):
        state = reducer.merge([state] * MERGE_WIDTH, finishes=False)
    got = reducer.decode(reducer.merge([state, one], finishes=True), ())
    assert got == 7 * MERGE_WIDTH**12 + 7


def test_more_than_four_billion_elements(device):
    if device.adapter.info["adapter_type"] == "CPU" and not LONG:
        pytest.skip("it takes minutes on a CPU adapter; set GPUREDUCE_LONG_TESTS=1")
    # Pages of zeros take no memory until they are written.
    array = np.zeros(2**32 + 1000, np.uint8)
    array[2**32 + 123] = 9
    got = gr.reduce(array, ops.fuse(count=ops.count, place=ops.argmax, total=ops.sum))
    assert got == (array.size, 2**32 + 123, 9)
