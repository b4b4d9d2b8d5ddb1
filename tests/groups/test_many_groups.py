"""Many groups need no more dispatches than few, and lose no accuracy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS
from tests.back_doors import bindings_of, chunks_of, planned_dispatches
from tests.groups.oracle import for_each, groups_of
from tests.support import make_layers, make_texture


@pytest.mark.parametrize("op", [ops.max, ops.stats])
def test_the_dispatches_grow_only_with_the_digits_of_a_label(rng, op):
    values, labels = (gr.asarray(rng.integers(0, 999, 50_000, "u4")) for _ in range(2))
    counts = set()
    # All these labels have three digits of 8 bits.
    for groups in 70_000, 500_000, 2_000_000:
        work = gr.ReduceBuffer(values, op, by=labels, groups=groups)
        counts.add(len(planned_dispatches(work)))
    assert len(counts) == 1


def test_a_fused_sum_under_one_of_a_million_labels_keeps_its_bound():
    values, labels = np.full(1 << 20, 0.1, "f4"), np.full(1 << 20, 5)
    got = gr.reduce(gr.asarray(values), ops.fuse(s=ops.sum), by=labels, groups=10**6)
    assert_allclose(got.s[5], values.sum(dtype="f8"), 1e-6)


def test_more_groups_than_elements(rng):
    values, labels = rng.random(300_000, "f4"), rng.integers(0, 2_000_000, 300_000)
    op = ops.fuse(count=ops.count, max=ops.max)
    got = gr.reduce(gr.asarray(values), op, by=labels, groups=2_000_000)
    want = np.full(2_000_000, np.nan, "f4")
    np.fmax.at(want, labels, values)
    assert_array_equal(got.max, want)
    assert_array_equal(got.count, np.bincount(labels, None, 2_000_000))


def test_too_many_segments_are_refused_at_once(device):
    with bindings_of(device, 1 << 27), pytest.raises(gr.ReduceError, match="ask for fewer"):
        gr.reduce(np.ones(64, "f4"), ops.sum, segments=2**28)


def test_labels_cross_chunks_and_bindings(device, rng):
    values, labels = rng.integers(0, 99, (300, 201), "u4"), rng.integers(0, 5, (300, 1))
    want = gr.reduce(values, DIGITS, by=labels)
    with chunks_of(30_000), bindings_of(device, 100_000):
        for source in values, gr.asarray(values):
            assert_array_equal(gr.reduce(source, DIGITS, by=labels), want)


def test_one_label_map_serves_every_frame_of_a_movie(device, rng):
    movie, cells = rng.random((6, 20, 30, 1), "f4"), rng.integers(0, 4, (20, 30), "u4")
    groups = groups_of(movie.shape[:3], (1, 2), cells, 4)
    want = for_each(groups, movie, lambda x, _: x.mean())
    for source, by in [
        (movie[..., 0], cells),
        (gr.asarray(movie[..., 0]), gr.asarray(cells)),
        (make_layers(device, movie), make_texture(device, cells)),
    ]:
        assert_allclose(gr.reduce(source, ops.mean, (1, 2), by=by, groups=4), want, 1e-6)


@pytest.mark.parametrize("grouping", [{}, {"axis": 1}, {"by": np.arange(40) % 3, "groups": 3}])
def test_weighted_quantiles(rng, grouping):
    values, weights = rng.random((5, 40), "f4"), rng.integers(0, 4, (5, 40))
    q, groups = [0, 0.25, 0.5, 1], groups_of(values.shape, **grouping)
    got = gr.Quantiles(values, q, weights=weights, method="inverted_cdf", **grouping).reduce_sync()
    want = for_each(
        groups,
        np.arange(values.size),
        lambda at, _: np.quantile(
            values.flat[at], q, weights=weights.flat[at], method="inverted_cdf"
        ),
    )
    assert_array_equal(got, np.moveaxis(want, -1, 0))


@pytest.mark.parametrize("dtype", ["bool", "i1", "u1", "i2", "u2"])
def test_the_spread_of_short_integers_by_label_is_right_at_any_distance_from_zero(rng, dtype):
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    outlier = np.r_[high - 1, np.full(70_000, high)]
    noise, ends = rng.integers(low, high + 1, 5000), np.tile([low, high], 40_000)
    groups = [outlier, np.full(9000, low), noise, ends, np.array([low, high])]
    values = gr.asarray(np.concatenate(groups).astype(dtype))
    by = {"by": np.repeat(np.arange(5), [len(each) for each in groups]), "groups": 6}
    got = gr.reduce(values, ops.stats(ddof=1), **by)
    for name in "sum", "min", "max":
        assert_array_equal(getattr(got, name)[:5], [getattr(np, name)(each) for each in groups])
    assert_array_equal(got.count, [*map(len, groups), 0])
    assert_allclose(got.mean, [*map(np.mean, groups), np.nan], 1e-12)
    assert_allclose(got.var, [*(each.var(ddof=1) for each in groups), np.nan], 1e-6)
    assert_allclose(gr.reduce(values, ops.std, **by), [*map(np.std, groups), np.nan], 1e-6)
