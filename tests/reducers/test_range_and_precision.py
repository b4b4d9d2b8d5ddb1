"""Results that a careless sum would round, overflow or wrap, on each path that computes them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.support import make_texture, read_result, too_long_for_swiftshader

F = np.float32


def on_each_path(device, values, op, **beside):
    """The result for all the values: as a whole, as a line, under a label, and over runs."""
    given = {"device": device, **beside}
    first = lambda got: type(got)(*map(first, got)) if isinstance(got, tuple) else got[0]  # noqa: E731
    yield gr.reduce(values, op, **given)
    yield first(gr.reduce(np.stack([values] * 2), op, axis=1, **given))
    yield first(gr.reduce(values, op, by=np.zeros(len(values), int), **given))
    running = gr.Accumulate(values[:1], op, device=device)
    for k in range(len(values)):
        running.source = values[k : k + 1]
        if beside:
            running.weights = beside["weights"][k : k + 1]
        got = running.reduce_sync()
    yield first(got)


def test_the_mean_of_large_integers_reaches_the_host_as_float64(plain_device):
    times = np.int32([1700000010, 1700000050])
    for got in on_each_path(plain_device, times, ops.fuse(mean=ops.mean, stats=ops.stats)):
        assert (got.mean, got.stats.mean, got.stats.var) == (1700000030, 1700000030, 400)
        assert got.mean.dtype == got.stats.mean.dtype == np.float64
    assert gr.reduce(times, ops.mean, by=[0, 0]) == [1700000030]
    assert_array_equal(gr.PrefixScan(times, ops.mean).reduce_sync(), [1700000010, 1700000030])
    work = gr.ReduceBuffer(gr.asarray(times), ops.mean)
    work.run()
    assert_array_equal(read_result(work), F(1700000030), strict=True)


@pytest.mark.parametrize("size", [F(9.96921e36), F(1e-30), np.float64(1e307)])
def test_means_and_deviations_leave_the_range_only_if_their_result_does(device, size):
    if size.dtype == np.float64:
        too_long_for_swiftshader(device)
    op = ops.fuse(mean=ops.mean, std=ops.std)
    for got in on_each_path(device, np.full(100, size), op):
        assert_allclose([got.mean, got.std], [size, 0], 1e-6)
    for got in on_each_path(device, np.array([size, -size]), op):
        assert_allclose([got.mean, got.std], [0, size], 1e-6)
    assert_allclose(gr.reduce(np.full(100, size), ops.mean, by=[0]), size, 1e-6)


@pytest.mark.parametrize("exponent", [-104, -110, 100, 700])
@pytest.mark.slow
def test_float64_weights_keep_their_range(plain_device, exponent):
    values, weights = F([1, 2, 3]), np.exp(exponent + np.array([0.0, 0, 1]))
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights)
    op = ops.fuse(mean=ops.mean, var=ops.var)
    for got in on_each_path(plain_device, values, op, weights=weights):
        assert_allclose([got.mean, got.var], [mean, variance], 2e-6)


def test_weights_round_no_integer(either_device):
    work = gr.Histogram(F([0.5]), 1, (0, 1), weights=[123456789], device=either_device)
    assert work.reduce_sync().counts == [123456789]
    values = np.int32([16777217, 1])
    for got in on_each_path(either_device, values, ops.sum, weights=np.array([1, 1])):
        assert got == 16777218


def test_a_variance_whose_weights_cancel_on_the_way(device):
    for got in on_each_path(device, F([1, 2, 3]), ops.var, weights=F([1, -1, 1])):
        assert_allclose(got, 2, 1e-6)


def test_skip_sees_what_transform_gives_and_the_weight():
    pair = gr.zip(F([0, 3]), F([0, 1]))
    assert gr.reduce(pair, ops.mean, transform=lambda a, b: (a - b) / (a + b), skip="nan") == 0.5
    for dtype in "f4", "f8":
        weights = np.array([1, np.nan, np.inf], dtype)
        assert gr.reduce(F([1, 2, 3]), ops.mean, weights=weights, skip="nonfinite") == 1


@pytest.mark.slow
def test_an_accumulate_goes_on_when_weights_are_set():
    running = gr.Accumulate(F([1]), ops.stats)
    running.run()
    running.source, running.weights = F([5]), F([3])
    assert running.reduce_sync().mean == [4]
    running.source, running.weights = F([9]), None
    assert running.reduce_sync().mean == [5]


def test_histogram_edges_are_not_rounded():
    assert gr.Histogram(F([64, 70]), 4, np.array([64 + 1e-7, 80])).reduce_sync().counts.sum() == 1
    for values in F([-5, 0, 1, 7]), np.int32([-5, 0, 1, 7]), np.int64([-5, 0, 1, 7]):
        counts = gr.Histogram(values, [-np.inf, 0, 1, np.inf]).reduce_sync().counts
        assert_array_equal(counts, [1, 1, 2])
    with pytest.raises(gr.ReduceError, match="joint histogram"):
        gr.Histogram(F([[1, 2]]), bins=(64, 64))


@pytest.mark.parametrize(
    ("values", "format", "dtype", "want"),
    [
        (np.int32([1_500_000_000] * 2), "r32uint", "u4", 3_000_000_000),
        (np.int32([1_500_000_000] * 2), "r32sint", "i4", 2**31 - 1),
        (np.int32([-5, 0]), "rgba8uint", "u1", 0),
        (np.int32([300, 0]), "rgba8sint", "i1", 127),
    ],
)
def test_what_does_not_fit_a_texture_is_clamped(device, values, format, dtype, want):
    work = gr.ReduceBuffer(gr.asarray(values.reshape(1, 1, 2)), ops.sum, axis=2, out=format)
    work.run()
    data = device.queue.read_texture({"texture": work.texture}, {"bytes_per_row": 4}, (1, 1, 1))
    assert np.frombuffer(data, dtype)[0] == want


@pytest.mark.parametrize("policy", ["CPU", "DISCRETE"])
def test_stats_of_awkward_floats_in_whole_and_partly_selected_batches(device, rng, policy):
    too_long_for_swiftshader(device)
    noise = rng.standard_normal((70, 150))
    images = [noise * 1e-30, 1e8 + 8 * (noise > 1.5), np.where(noise > 2, 3e38, noise)]
    for image in map(F, [*images, np.sign(noise) * 3.4e38, np.full_like(noise, 0.1)]):
        for kept in np.ones_like(image), F(rng.random(image.shape) < 0.1):
            with as_adapter(policy):
                source, mask = make_texture(device, image), make_texture(device, kept)
                got, values = gr.reduce(source, ops.stats, mask=mask), image[kept > 0].astype("f8")
            assert (got.count, got.min, got.max) == (values.size, values.min(), values.max())
            assert_allclose(got.mean, values.mean(), 0, 1e-6 * abs(values).mean())
            assert_allclose(got.std, (values - values[0]).std(), 1e-6)


def test_an_infinity_decides_the_mean_even_if_the_others_overflow_the_other_way(device):
    for got in on_each_path(device, F([3e38, 3e38, 3e38, -np.inf]), ops.stats):
        assert got.mean == -np.inf
        assert np.isnan(got.std)


@pytest.mark.parametrize("op", [ops.stats, ops.fuse(mean=ops.mean, std=ops.std)])
def test_the_greatest_floats_of_both_signs(device, rng, op):
    """A compiler that reorders products lets their differences, or sums of those, overflow."""
    signs = np.where(rng.random((70, 150)) < 0.2, 1.0, -1.0)
    source = make_texture(device, F(signs * 3.4e38))
    for grouping in {}, {"axis": 0}, {"axis": 1}, {"by": np.zeros(signs.shape, int)}:
        got, axis = gr.reduce(source, op, **grouping), grouping.get("axis")
        assert_allclose(got.mean / 3.4e38, signs.mean(axis), 0, 2e-6)
        assert_allclose(got.std / 3.4e38, signs.std(axis), 0, 2e-6)
