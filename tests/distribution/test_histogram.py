"""Counts, edges and sums against NumPy."""

import math

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.distribution.support import F32, any_bits, around, assert_counted
from tests.support import make_buffer, make_layers, make_texture, need_features, random_values

AWKWARD_RANGES = [
    (0, 1),
    (-0.1, 0.7),
    (-1, 0),
    (-3e38, 3e38),
    (float(F32.min), float(F32.max)),
    (0, 1e-42),
    (-1e-38, 3e-38),
    (1e-31, 2e-29),
    (1e6, 1e6 + 1),
    (1000, 1000.3),
    (1e30, 1e30),
    (1, 1 + 1e-7),
]


@pytest.mark.directx
def test_floats_on_and_beside_every_edge_fall_as_in_numpy(device, rng):
    histogram = gr.Histogram(np.zeros(1, np.float32))
    for histogram.bins in 1, 7, 256:
        for histogram.range in AWKWARD_RANGES:
            near = around(histogram.reduce_sync().edges, np.float32)
            special = np.float32([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf])
            histogram.source = np.concatenate([near, special, any_bits(rng, np.float32, 999)])
            assert_counted(histogram.reduce_sync(), histogram.source)


def test_a_fixed_range_gives_numpys_edges(device, rng):
    for dtype in np.float32, np.int32:
        values = (rng.standard_normal(5000) * 10).astype(dtype)
        for limits in (-7.3, 11.1), (3, 3):
            got = gr.Histogram(values, 100, limits).reduce_sync()
            counts, edges = np.histogram(values, 100, limits)
            np.testing.assert_array_equal(got.edges, edges, strict=True)
            np.testing.assert_array_equal(got.counts, counts)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint32])
def test_the_datas_range_gives_numpys_edges_to_the_last_bit(plain_device, rng, dtype):
    histogram = gr.Histogram(np.zeros(1, dtype), device=plain_device)
    for bins in 1, 3, 100, 255, 256:
        for shift in 0, 9, 25:
            values = random_values(rng, dtype, 300)
            values = values * dtype(10.0 ** (shift - 9)) if dtype is np.float32 else values >> shift
            edges = np.histogram_bin_edges(values, bins)
            near = around(edges, dtype).clip(values.min(), values.max())
            histogram.source, histogram.bins = np.concatenate([values, near]), bins
            got = histogram.reduce_sync()
            np.testing.assert_array_equal(got.edges, edges, strict=True)
            assert_counted(got, histogram.source)


def test_awkward_ranges_of_data_lose_no_element(device):
    histogram = gr.Histogram(np.zeros(1, np.float32), 200)
    for ends in np.float32(AWKWARD_RANGES):
        histogram.source = ends
        histogram.source = around(histogram.reduce_sync().edges, np.float32).clip(*ends)
        got = histogram.reduce_sync()
        assert (got.edges[0], got.edges[-1]) == tuple(ends)
        assert got.counts.sum() == histogram.source.size
        assert_counted(got, histogram.source)


def test_the_datas_range_leaves_out_what_is_not_finite(device):
    got = gr.Histogram(np.float32([1, np.inf, -np.inf, 5, np.nan]), 2).reduce_sync()
    assert (got.counts.tolist(), got.edges.tolist()) == ([1, 1], [1, 3, 5])


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint32])
def test_constant_and_empty_sources_behave_as_in_numpy(device, dtype):
    limits = np.iinfo(dtype) if dtype is not np.float32 else None
    for constant in (0, 7, limits.min, limits.max) if limits else (0, -0.0, -5, 0.1):
        for bins in 1, 5, 256:
            for values in np.full(50, constant, dtype), np.zeros(0, dtype):
                got, want = gr.Histogram(values, bins).reduce_sync(), np.histogram(values, bins)
                np.testing.assert_array_equal(got.edges, want[1])
                np.testing.assert_array_equal(got.counts, want[0])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_integers_are_binned_exactly_over_their_whole_range(device, rng, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    histogram = gr.Histogram(np.zeros(1, dtype))
    ranges = [(low, high), (high - 9, high), (low, low + 3), (high, high), (0.2, 0.8), (0, 256)]
    ranges += [(-1e12, 1e12), (high - 5, high + 50), (1e11, 1e12), (-1e308, 1e308), (-9, -1)]
    for histogram.bins in 7, 256:
        for histogram.range in ranges:
            near = around(histogram.reduce_sync().edges, dtype)
            histogram.source = np.concatenate([near, random_values(rng, dtype, 500)])
            assert_counted(histogram.reduce_sync(), histogram.source)


@pytest.mark.directx
def test_uneven_integer_bins(device):
    texture = make_texture(device, np.int32([[2, 6, 7, 2, 3, 0, 2, 2, 6, 999]]))
    assert gr.Histogram(texture, 7, (0, 12)).reduce_sync().counts.tolist() == [1, 5, 0, 2, 1, 0, 0]


def test_a_ramp_of_bytes_has_no_holes_or_spikes(device):
    ramp = np.arange(256, dtype=np.uint8).reshape(4, 8, 8, 1)
    texture = make_layers(device, ramp, "r8unorm", dimension="3d")
    for limits in None, (0, 1):
        assert gr.Histogram(texture, 256, limits).reduce_sync().counts.tolist() == [1] * 256


def test_counts_pass_what_float32_can_hold(device):
    zeros = device.create_texture(size=(4097, 4097, 1), format="r8unorm", usage="TEXTURE_BINDING")
    assert gr.Histogram(zeros, range=(0, 1)).reduce_sync().counts[0] == 16785409


@pytest.mark.parametrize("bins", [4096, 5000, 65536])
def test_more_bins_than_fit_in_workgroup_memory(device, rng, bins):
    values = np.concatenate([rng.random(100_000, np.float32), np.full(30_000, 0.5, np.float32)])
    histogram = gr.Histogram(rng.permutation(values), bins)
    for histogram.range in (0.1, 0.9), None:
        got = histogram.reduce_sync()
        np.testing.assert_array_equal(
            got.edges, np.histogram_bin_edges(values, bins, histogram.range)
        )
        assert_counted(got, values)


def test_bins_may_be_edges(device, rng):
    values, edges = rng.standard_normal(3000, np.float32), [-2, -0.1, 0, 0, 0.001, 1.5]
    got = gr.Histogram(values, edges).reduce_sync()
    np.testing.assert_array_equal(got.edges, edges)
    assert_counted(got, values)


def sums_by_bin(values, edges, add):
    inside = values[(values >= edges[0]) & (values <= edges[-1])]
    bins = np.searchsorted(edges[:-1], inside, "right") - 1
    return [add(inside[bins == k].tolist()) for k in range(len(edges) - 1)]


@pytest.mark.parametrize("bins", [3, 1000])
def test_float_sums_are_correctly_rounded_and_do_not_overflow(plain_device, rng, bins):
    histogram = gr.Histogram(np.float32([0]), bins, (-3e38, 3e38), sums=True, device=plain_device)
    for histogram.source in (
        any_bits(rng, np.float32, 20_000),
        np.full(10_000, -2.9e38, np.float32),
        np.float32([1e30, 1e-45, -1e30, -3e-45]),
        np.tile(np.float32([1, -1]), 10_000),
        np.float32([2**53, 1, 2**-100]),
        rng.standard_normal(20_000, np.float32),
    ):
        got = histogram.reduce_sync()
        assert_counted(got, histogram.source)
        assert got.sums.dtype == np.float64
        assert got.sums.tolist() == sums_by_bin(histogram.source, got.edges, math.fsum)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_integer_sums_are_exact_in_64_bits(plain_device, rng, dtype):
    values = random_values(rng, dtype, 50_000)
    got = gr.Histogram(values, 5, (-(2**31), 2**32), sums=True, device=plain_device).reduce_sync()
    assert got.sums.dtype == values.sum().dtype
    assert got.sums.tolist() == sums_by_bin(values, got.edges, sum)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_64_bit_elements(device, rng, dtype):
    need_features(device, "shader-f64", "shader-int64")
    values = random_values(rng, dtype, 5000)
    values = values if dtype is np.float64 else values >> 8
    edges = np.histogram_bin_edges(values, 77)
    beside = [edges.astype(dtype) + step for step in range(-9, 10)]
    values = np.concatenate([values, *beside]).clip(values.min(), values.max())
    histogram = gr.Histogram(values, 77, sums=True)
    for histogram.range in None, (edges[0], edges[-1]):
        got = histogram.reduce_sync()
        np.testing.assert_array_equal(got.edges, edges)
        assert_counted(got, values)
        add = math.fsum if dtype is np.float64 else sum
        assert got.sums.tolist() == sums_by_bin(values, edges, add)


def test_a_reducer_given_as_range_is_run_and_followed(device, rng):
    first, second = rng.standard_normal((2, 3000), np.float32)
    limits = gr.ReduceBuffer(make_buffer(device, first[:100]), ops.minmax)
    histogram = gr.Histogram(make_buffer(device, second), 20, limits)
    for part in first[:100], first:
        limits.source = make_buffer(device, part)
        got = histogram.reduce_sync()
        np.testing.assert_array_equal(got.edges, np.histogram_bin_edges(part, 20))
        assert_counted(got, second)
    limits.source = make_buffer(device, np.float32([1, np.nan]))
    assert histogram.reduce_sync().edges[[0, -1]].tolist() == [0, 1]
    limits.source.destroy()
    with pytest.raises(gr.ReduceError, match="destroyed"):
        histogram.reduce_sync()


def test_the_longest_carries_stay_within_a_threads_loop_budget(device):
    need_features(device, "shader-f64", "shader-int64")
    values = np.tile([1.1e-300, -2.2e-300, 1.1e-300], 100_000)
    got = gr.Histogram(values, 77, (-1, 1), sums=True).reduce_sync()
    assert_counted(got, values)
    assert got.sums[38] == math.fsum(values)


def test_counts_follow_given_edges_that_float32_cannot_hold(rng):
    edges = np.sort([-1e-60, 0, 1e-60, 0.1, 0.7, *rng.random(20), 1.1])
    values = around(edges.astype("f4"), "f4")
    for given in edges, edges[:1:-1][::-1], edges[:2], edges[-2:]:
        got = gr.Histogram(values, given).reduce_sync()
        np.testing.assert_array_equal(got.edges, given)
        assert got.counts.tolist() == np.histogram(values.astype("f8"), given)[0].tolist()


def test_a_bin_with_an_infinite_edge_sums_its_infinities():
    values = np.float32([-np.inf, -3, 0.5, np.nan, 2, np.inf])
    work = gr.Histogram(values, [-np.inf, 0, 1, np.inf], sums=True)
    assert work.reduce_sync().sums.tolist() == [-np.inf, 0.5, np.inf]
    work.bins = [-np.inf, np.inf]
    assert np.isnan(work.reduce_sync().sums).all()
