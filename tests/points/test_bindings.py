"""Every class runs within WebGPU's default limits, however many arrays it reads."""

import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import bindings_of, chunks_of
from tests.support import dispatches_of, make_texture, new_device


@pytest.fixture(scope="module")
def narrow_device():
    limits = {"max-storage-buffers-per-shader-stage": 8, "max-uniform-buffers-per-shader-stage": 12}
    return new_device(required_limits=limits)


@pytest.fixture(scope="module")
def job(narrow_device):
    """A source with a mask, labels and three captured works, and its groups as NumPy has them."""
    rng = np.random.default_rng(0)
    values, mask = rng.permutation(900).astype("f4"), rng.random(900) < 0.8
    weights, labels = rng.integers(1, 5, 900).astype("f4"), rng.integers(0, 3, 900, "i4")
    x, w, m, by = (gr.asarray(a, device=narrow_device) for a in (values, weights, mask, labels))
    low, high, top = (
        gr.ReduceBuffer(a, op) for a, op in [(x, ops.min), (x, ops.max), (w, ops.max)]
    )
    kept = [mask & (values > 4) & (values < 899) & (labels == label) for label in range(3)]
    return types.SimpleNamespace(
        x=x,
        w=w,
        options={"mask": m, "by": by, "groups": 3, "where": lambda v: low + top < v < high},
        groups=[values[each] for each in kept],
        weights=[weights[each] for each in kept],
        kept=kept,
    )


def test_reductions(job):
    pairs = list(zip(job.groups, job.weights, strict=True))
    got = gr.reduce(job.x, ops.mean, weights=job.w, **job.options)
    assert_allclose(got, [np.average(v, weights=w) for v, w in pairs], 1e-6)
    assert_allclose(gr.reduce(job.x, ops.var, **job.options), [*map(np.var, job.groups)], 1e-4)
    assert_array_equal(gr.reduce(job.x, ops.max, **job.options), [*map(np.max, job.groups)])


def test_histograms_and_quantiles(job):
    pairs = list(zip(job.groups, job.weights, strict=True))
    got = gr.Histogram(job.x, 4, weights=job.w, **job.options).reduce_sync()
    assert_array_equal(got.counts, [np.histogram(v, 4, weights=w)[0] for v, w in pairs])
    got = gr.Quantiles(job.x, 0.5, **job.options | {"by": None, "groups": None}).reduce_sync()
    assert got == np.median(np.concatenate(job.groups))


def test_weighted_quantiles(job):
    method, pairs = {"method": "inverted_cdf"}, zip(job.groups, job.weights, strict=True)
    got = gr.Quantiles(job.x, 0.3, weights=job.w, **method, **job.options).reduce_sync()
    assert_array_equal(got, [np.quantile(v, 0.3, weights=w, **method) for v, w in pairs])


def test_choosing_and_scanning(job):
    assert_array_equal(gr.Select(job.x, **job.options).reduce_sync(), np.concatenate(job.groups))
    rising = [*map(np.sort, job.groups)]
    assert_array_equal(gr.Sort(job.x, **job.options).reduce_sync(), np.concatenate(rising))
    best = gr.TopK(job.x, 2, **job.options).reduce_sync().values
    assert_array_equal(best, [each[:-3:-1] for each in rising])
    running = gr.PrefixScan(job.x, weights=job.w, **job.options).reduce_sync()
    assert_array_equal(running[job.kept[1]], np.cumsum(job.groups[1] * job.weights[1]))


def test_the_classes_without_groups(job):
    options, kept = {k: job.options[k] for k in ("mask", "where")}, np.any(job.kept, 0)
    values = job.x.numpy() * kept
    assert_array_equal(gr.Map(job.x, **options).reduce_sync(), values)
    assert_array_equal(gr.Unique(job.x, **options).reduce_sync().values, np.sort(values[kept]))
    total = gr.Accumulate(job.x, ops.sum, weights=job.w, **options).reduce_sync()
    assert_array_equal(total, values * job.w.numpy())
    image = {"mask": options["mask"].reshape(30, 30), "weights": job.w.reshape(30, 30)}
    levels = gr.Pyramid(job.x.reshape(30, 30), ops.sum, **options | image).reduce_sync()
    assert levels[-1] == total.sum()


def test_windows_and_regions(job):
    options = {"weights": job.w, **{k: job.options[k] for k in ("mask", "where")}}
    terms = job.x.numpy() * job.w.numpy() * np.any(job.kept, 0)
    got = gr.reduce(job.x, ops.sum, window=3, **options)
    assert_array_equal(got, np.convolve(terms, [1, 1, 1], "same"))
    got = gr.reduce(job.x, ops.sum, regions=[(5, 300), (200, 50)], **options)
    assert_array_equal(got, [terms[5:305].sum(), terms[200:250].sum()])


def eight(a, b, c, d, e, f, g, h):
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h


def test_columns_of_one_buffer_share_a_binding_with_no_copy(narrow_device, rng):
    values = rng.integers(0, 99, (500, 8), "i4")
    work = gr.Map(gr.zip(*gr.asarray(values, device=narrow_device).T), eight)
    assert_array_equal(work.reduce_sync(), eight(*values.T))
    assert len(dispatches_of(work)) == 1


@chunks_of(800)
def test_chunks_of_host_arrays_and_arrays_too_large_to_share(narrow_device, rng):
    values = rng.integers(0, 99, (8, 500), "i4")
    work = gr.Map(gr.zip(*values), eight, device=narrow_device)
    assert_array_equal(work.reduce_sync(), eight(*values))
    limit = bindings_of(narrow_device, 1000)
    with limit, pytest.raises(gr.ReduceError, match=r"allows 8.*too large.*Drop 2 of"):
        work.run()


def test_dragging_a_region_beside_many_captured_works(narrow_device, rng):
    image = rng.integers(0, 99, (40, 50), "i4")
    a, b, c, d, e, f, g, h = (gr.asarray(np.int32(k), device=narrow_device) for k in range(8))
    gain = gr.Param(1)
    work = gr.ReduceTexture(
        make_texture(narrow_device, image),
        ops.sum,
        transform=lambda v: gain * v + eight(a, b, c, d, e, f, g, h),
    )
    for step in range(8):
        work.region, gain.value = (step, 2, 10, 10), step
        part = image[2:12, step : step + 10]
        assert work.reduce_sync() == (step * part + eight(*range(8))).sum()


def test_a_kernel_in_a_plan(narrow_device):
    a, b, c, d, e, f, g, h = (
        gr.asarray(np.int32([1 << k]), device=narrow_device) for k in range(8)
    )

    @gr.kernel
    def add(total, times: int):
        total[0] += times * (a[0] + b[0] + c[0] + d[0] + e[0] + f[0] + g[0] + h[0])

    plan, total = gr.Plan(narrow_device), gr.asarray(np.int32([0]), device=narrow_device)
    with plan.loop(4) as i:
        plan.kernel(add, total, i)
    assert plan.execute_sync().error is None
    assert total.numpy().tolist() == [6 * 255]
