"""Elements of 64 bits on devices that lack their types."""

import math
import statistics
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpureduce as gr
from gpureduce import ops
from gpureduce.testing import check_op
from tests.back_doors import as_adapter
from tests.distribution.support import assert_counted, assert_quantiles
from tests.support import (
    assert_reduced,
    awkward_float64,
    need_features,
    new_device,
    random_values,
    too_long_for_swiftshader,
)

TYPES = ["float64", "int64", "uint64"]


def _fused(names):
    return ops.fuse(**{name: getattr(ops, name) for name in names.split()})


@pytest.fixture(scope="module")
def integer_device(device):
    """With 64-bit integers but no float64, like an Apple GPU."""
    need_features(device, "shader-int64")
    return new_device(required_features=["shader-int64"])


def _awkward(dtype):
    if dtype == "float64":
        return awkward_float64()
    info = np.iinfo(dtype)
    ends = [info.min, info.min + 1, info.max - 1, info.max]
    return np.array([*ends, 0, 1, 2**31, 2**32 - 1, 2**32, 2**53 + 1, info.min // 2**31], dtype)


def _samples(rng, dtype, longest):
    yield from (random_values(rng, dtype, length) for length in (0, 1, longest))
    yield rng.integers(1, 4, 30).astype(dtype)
    yield (10**15 + rng.integers(0, 1000, 300)).astype(dtype)
    yield from (np.array([each, each]) for each in _awkward(dtype))
    yield from (rng.choice(_awkward(dtype), 3) for _ in range(40))


@pytest.mark.parametrize("dtype", TYPES)
def test_sums_and_exact_operators(plain_device, rng, dtype):
    op = _fused("sum min max absmax any all argmin argmax count")
    for values in _samples(rng, dtype, 20_001):
        found = gr.reduce(values, op, device=plain_device)
        for name, got in found._asdict().items():
            assert_reduced(name, got, values)


@pytest.mark.parametrize("dtype", TYPES)
@np.errstate(all="ignore")
@pytest.mark.slow
def test_means_products_and_norms(plain_device, rng, dtype):
    op = _fused("mean prod norm")
    for values in _samples(rng, dtype, 3001):
        found, floats = gr.reduce(values, op, device=plain_device), values.astype(float)
        size = np.abs(floats[np.isfinite(floats)]).max(initial=0)
        assert_allclose(found.mean, float(floats.sum(dtype="g") / len(floats)), 0, 1e-15 * size)
        assert_allclose(
            found.norm, np.nan if np.isnan(floats).any() else math.hypot(*floats), 1e-14
        )
        if dtype != "float64":
            assert found.prod == values.prod()
        else:
            want = float(values.prod(dtype=np.longdouble))
            assert_allclose(found.prod, want, 1e-14, 5e-324)


@pytest.mark.parametrize("dtype", ["float64", "uint64"])
@np.errstate(all="ignore")
@pytest.mark.slow
def test_stats(plain_device, rng, dtype):
    for values in _samples(rng, dtype, 3001):
        found = gr.reduce(values, ops.stats, device=plain_device)
        for name in "count", "min", "max", "sum":
            assert_reduced(name, getattr(found, name), values)
        if not (values.size and np.isfinite(values).all()):
            assert np.isnan([found.var, found.std]).all()
            continue
        exact = [Fraction(each) for each in values.tolist()]
        variance, size = statistics.pvariance(exact), float(max(map(abs, exact)))
        if variance > np.finfo(float).max:
            assert found.var == np.inf
            assert_allclose(found.std, math.sqrt(variance / Fraction(size) ** 2) * size, 1e-13)
            continue
        assert_allclose(found.mean, float(statistics.mean(exact)), 0, 1e-15 * size)
        assert_allclose([found.var, found.std], [float(variance), math.sqrt(variance)], 1e-13)


@pytest.mark.parametrize("dtype", TYPES)
def test_layouts_are_those_with_the_features(device, plain_device, dtype):
    need_features(device, "shader-int64", "shader-f64")
    op, values = _fused("any sum prod norm absmax argmin mean stats"), np.ones(3, dtype)
    soft, native = (
        gr.ReduceBuffer(gr.asarray(values, device=d), op) for d in (plain_device, device)
    )
    assert soft.result_dtype == native.result_dtype


def test_floats_keep_64_bits_on_a_device_with_only_the_integers(integer_device, rng):
    values = rng.integers(-(10**6), 10**6, 1000) - 2**40
    found = gr.reduce(values, ops.fuse(mean=ops.mean, var=ops.var(ddof=1.5)), device=integer_device)
    assert_allclose(found, (values.mean(), values.var(ddof=1.5)), rtol=1e-13)
    assert gr.reduce(values / 4, ops.mean, device=integer_device) == values.mean() / 4


def test_a_users_operator_keeps_wgsls_arithmetic_where_there_are_64_bit_integers(integer_device):
    squares = gr.BinOp.from_wesl("""
        import gpureduce::element::{Real, Value};
        fn identity() -> Real { return 0.0; }
        fn lift(x: Value, index: u32) -> Real { return Real(x * x); }
        fn combine(a: Real, b: Real) -> Real { return a + b; }
    """)
    assert gr.reduce(np.arange(5), squares, where=lambda x: x > 1, device=integer_device) == 29


@pytest.mark.parametrize("skip", ["nan", "nonfinite"])
def test_skipping(plain_device, rng, skip):
    values = rng.permutation(np.concatenate([awkward_float64(), rng.random(50)]))
    kept = values[np.isfinite(values) if skip == "nonfinite" else ~np.isnan(values)]
    op = ops.fuse(n=ops.count, ends=ops.minmax)
    assert gr.reduce(values, op, skip=skip, device=plain_device) == (
        kept.size,
        (kept.min(), kept.max()),
    )


@pytest.mark.parametrize("axis", [0, 1, (0, 2)])
def test_axes(plain_device, rng, axis):
    values = rng.random((5, 7, 64))
    op = ops.fuse(total=ops.sum, peak=ops.max)
    found = gr.reduce(gr.asarray(values, device=plain_device), op, axis=axis)
    assert_allclose(found.total, values.sum(axis), rtol=1e-14)
    assert np.array_equal(found.peak, values.max(axis))


@pytest.mark.parametrize("policy", ["CPU", "DISCRETE"])
def test_wide_loads_suit_any_start(either_device, rng, policy):
    if policy == "DISCRETE":
        too_long_for_swiftshader(either_device)
    words = random_values(rng, np.uint32, 80_000)
    on_gpu = gr.asarray(words, device=either_device)
    with as_adapter(policy):
        for start in range(5):
            part = slice(start, start + 79_000)
            record = np.dtype({"names": ["x"], "formats": [("i8", 39_500)], "offsets": [4 * start]})
            longs = gr.Array(on_gpu.buffer, record, ())["x"]
            found = gr.ReduceBuffer(longs, ops.sum).reduce_sync()
            assert found == words[part].view(np.int64).sum()


@pytest.mark.parametrize("dtype", TYPES)
def test_scans(plain_device, rng, dtype):
    values = random_values(rng, dtype, 20_000)
    on_gpu = gr.asarray(values, device=plain_device)
    sums = gr.PrefixScan(on_gpu, ops.sum, initial=2**40).reduce_sync()
    want = np.cumsum(values) + 2**40
    assert sums.dtype == dtype
    assert np.allclose(sums, want, 1e-14) if dtype == "float64" else np.array_equal(sums, want)


def test_groups_and_weights(plain_device, rng):
    values, weights, labels = rng.random(500), rng.random(500), rng.integers(0, 7, 500)
    totals = gr.reduce(values, ops.sum, by=labels, device=plain_device)
    assert_allclose(totals, np.bincount(labels, values), 1e-14)
    peaks = gr.reduce(values, ops.max, segments=[0, 3, 500], device=plain_device)
    assert peaks.tolist() == [values[:3].max(), values[3:].max()]
    mean = gr.reduce(values, ops.mean, weights=weights, mask=labels, device=plain_device)
    assert_allclose(mean, np.average(values, weights=weights * (labels != 0)), 1e-14)
    rows = values.reshape(20, 25)
    assert_allclose(
        gr.Quantiles(rows, 0.3, axis=1, device=plain_device).reduce_sync(),
        np.quantile(rows, 0.3, 1),
        1e-15,
    )


def test_a_scans_initial_accumulator_counts_numbers_and_not_words(plain_device, rng):
    values = rng.integers(-99, 99, 50)
    op = ops.fuse(first=ops.sum, second=ops.sum)
    on_gpu = gr.asarray(values, device=plain_device)
    found = gr.PrefixScan(on_gpu, op, initial=(-1, 2**40)).reduce_sync()
    assert np.array_equal(found, np.cumsum(values) + np.array([[-1], [2**40]]))


@pytest.mark.parametrize("dtype", TYPES)
def test_histograms(plain_device, rng, dtype):
    values = random_values(rng, dtype, 3000)
    edges = np.histogram_bin_edges(values, 20)
    beside = [np.nextafter(edges[1:-1], to).astype(dtype) for to in (-np.inf, edges[1:-1], np.inf)]
    values = np.concatenate([values, *beside])
    found = gr.Histogram(values, 20, sums=True, device=plain_device).reduce_sync()
    assert np.array_equal(found.edges, edges)
    assert_counted(found, values)
    first = values[values < edges[1]]
    assert found.sums[0] == (math.fsum(first) if dtype == "float64" else first.sum())

    values, edges = _awkward(dtype), [-1e300, -1, 0, 5e-324, 2**32, 2**63, 1e300]
    assert_counted(
        gr.Histogram(values, edges, sums=True, device=plain_device).reduce_sync(), values
    )


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("count", "method"), [(3, "lower"), (41, "linear")])
def test_quantiles(plain_device, rng, dtype, count, method):
    ends, q = _awkward(dtype), np.linspace(0, 1, count)
    values = np.concatenate([random_values(rng, dtype, 3000), ends[~np.isnan(ends)]])
    found = gr.Quantiles(values, q, method=method, device=plain_device).reduce_sync()
    assert_quantiles(found, values, q, method)


def test_a_users_operator_may_be_made_of_the_librarys_functions(plain_device, rng):
    finite_sum = gr.BinOp.from_wesl("""
        import gpureduce::element::{Value, is_finite};
        import gpureduce::ops::sum::{Acc, combine, identity};
        fn lift(x: Value, index: u32) -> Acc {
            if is_finite(x) { return gpureduce::ops::sum::lift(x, index); }
            return identity();
        }
    """)
    assert gr.reduce(np.array([0.1, np.inf, 0.2]), finite_sum, device=plain_device) == 0.1 + 0.2
    check_op(finite_sum, np.float64, device=plain_device)


WESL_SUM = """
    import gpureduce::element::Value;
    fn identity() -> Value { return Value(); }
    fn lift(x: Value, index: u32) -> Value { return x; }
    fn combine(a: Value, b: Value) -> Value { return a + b; }
"""


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize(
    "arguments",
    [
        {"op": ops.sum, "transform": "x + x"},
        {"op": ops.fuse(ours=ops.sum, theirs=gr.BinOp.from_wesl(WESL_SUM))},
    ],
)
def test_wgsl_that_needs_the_type_is_refused_with_a_remedy(plain_device, dtype, arguments):
    with pytest.raises(RuntimeError, match="Write it as a Python function") as caught:
        gr.reduce(np.ones(3, dtype), **arguments, device=plain_device)
    assert ("Apple GPUs lack float64" in str(caught.value)) == (dtype == "float64")
