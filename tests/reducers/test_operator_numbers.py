"""Products, norms, degrees of freedom, and statistics at the ends of a float's range."""

import math
import pickle
import warnings
from fractions import Fraction

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import make_buffer, need_features, random_values

NAN, INF = np.nan, np.inf


@pytest.fixture
def reduce(device, plain_device):
    """Reduces an array on a device with no more features than its type needs."""

    def run(values, op):
        chosen = device if values.itemsize == 8 else plain_device
        if values.itemsize == 8:
            need_features(device, "shader-int64", "shader-f64")
        return gr.reduce(values, op, device=chosen)

    return run


def quietly(function, *arguments, **keywords):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return function(*arguments, **keywords)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "u4", "i8", "u8"])
def test_integer_products_have_64_bits_and_wrap(reduce, rng, dtype):
    for length in 0, 2, 3, 5001:
        # Odd, since 64 even factors would leave nothing to compare.
        values = random_values(rng, dtype, length) | 1
        got = reduce(values, ops.prod)
        assert (got, got.dtype) == (values.prod(), values.prod().dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_float_products(reduce, rng, dtype):
    info = np.finfo(dtype)
    large = float(info.max) / 3
    cases = [rng.lognormal(0, 0.1, 3001) * rng.choice([-1, 1], 3001), [], [-7.5], [large, 2]]
    cases += [[large, 4], [large] * 5, [1 / large] * 5, [3, 0], [0, INF], [-2, INF], [1, NAN, 0]]
    least, tiny = float(info.smallest_subnormal), float(info.tiny)
    cases += [
        [least, -large],
        [-3 * least, tiny / 3, *[large] * 3],
        [least, least, INF],
        [least, 0],
    ]
    for values in (np.array(case, dtype) for case in cases):
        expected = quietly(lambda v: v.prod(dtype=np.longdouble).astype(dtype), values)
        np.testing.assert_allclose(reduce(values, ops.prod), expected, 300 * info.eps)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.directx
def test_a_product_survives_partial_products_that_do_not(reduce, rng, dtype):
    exponents = rng.integers(0, np.finfo(dtype).maxexp - 9, 4000)
    values = np.ldexp(np.ones(8001, dtype), [*exponents, *-exponents, 5])
    assert reduce(values, ops.prod) == 32


@pytest.mark.parametrize("dtype", ["bool", "i1", "u4", "f2", "i8"])
def test_the_norm_of_each_type(reduce, rng, dtype):
    values = random_values(rng, dtype, 3001)
    np.testing.assert_allclose(reduce(values, ops.norm), np.linalg.norm(values.astype(float)), 1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.directx
def test_the_norm_holds_over_a_float_s_whole_range(reduce, rng, dtype):
    info = np.finfo(dtype)
    exponents = [*range(info.minexp + 30, info.maxexp - 8, info.maxexp // 8), -400, -40, 40, 400]
    for exponent in (n for n in exponents if abs(n) < info.maxexp):
        values = np.ldexp(rng.normal(size=1001), exponent).astype(dtype)
        expected = math.hypot(*values.tolist())
        np.testing.assert_allclose(reduce(values, ops.norm), expected, 8 * info.eps)
    for case in [], [0], [1, -INF], [NAN], [INF, NAN, 1], [info.max, info.max]:
        values = np.array(case, dtype)
        np.testing.assert_equal(reduce(values, ops.norm), quietly(np.linalg.norm, values))


def test_products_and_norms_along_axes_and_in_scans(device, rng):
    array = rng.uniform(0.5, 2, (13, 40)).astype("f4")
    got = gr.reduce(array, ops.fuse(prod=ops.prod, norm=ops.norm), axis=1)
    np.testing.assert_allclose(got, (array.prod(1, "f8"), np.linalg.norm(array, axis=1)), 1e-5)
    scan = gr.PrefixScan(make_buffer(device, array[0]), ops.prod, initial=3)
    np.testing.assert_allclose(scan.reduce_sync(), 3 * array[0].cumprod(dtype="f8"), 1e-5)


@pytest.mark.parametrize(("dtype", "ddof"), [("f4", 1), ("i2", 2.5), ("f8", np.int64(-1))])
def test_ddof_is_numpy_s(reduce, rng, dtype, ddof):
    op = ops.fuse(var=ops.var(ddof=ddof), std=ops.std(ddof=ddof), stats=ops.stats(ddof=ddof))
    for length in 0, 1, 2, 3, 1000:
        values = random_values(rng, dtype, length)
        var = quietly(np.var, values.astype(float), ddof=ddof) if length else NAN
        got = reduce(values, op)
        np.testing.assert_allclose([got.var, got.stats.var], var, 1e-5)
        np.testing.assert_allclose([got.std, got.stats.std], np.sqrt(var), 1e-5)


def test_an_operator_with_ddof_is_a_value_like_the_others():
    sample = ops.var(ddof=1)
    assert isinstance(sample, gr.BinOp)
    assert pickle.loads(pickle.dumps(sample)) == ops.var(ddof=1.0) != ops.var
    assert sample(ddof=0) == ops.var
    assert repr(sample) == "<BinOp var(ddof=1)>"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.var(ddof="1"), "ddof must be a number"),
        (lambda: ops.std(ddof=NAN), "ddof must be finite"),
        (lambda: ops.stats([1, 2]), r"gr.reduce\(values, ops.stats\(ddof=1\)\)"),
    ],
)
def test_a_bad_ddof_is_explained(call, message):
    with pytest.raises(gr.ReduceError, match=message):
        call()


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_the_mean_of_stats_lies_between_the_extremes(reduce, rng, dtype):
    for length, value in enumerate([*[0.1] * 8, *(rng.normal(size=40) * 5e8)], 1):
        values = np.full(length, value).astype(dtype)
        got = reduce(values, ops.stats)
        assert got.mean == got.mean.dtype.type(values[0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.directx
def test_a_variance_is_nan_only_if_an_element_is_not_finite(reduce, rng, dtype):
    top, op = np.finfo(dtype).max, ops.fuse(var=ops.var, std=ops.std, stats=ops.stats)
    far = [[top, -top], [1, 2, -top, top, top], rng.choice([top, -top], 20_000), [0, top / 2]]
    for values in far:
        got, std = reduce(np.array(values, dtype), op), np.std(np.array(values, "f8") / top) * top
        assert got.var == got.stats.var == INF
        np.testing.assert_allclose([got.std, got.stats.std], std, 1e-5)
    cases = [([top] * 300, 0)]
    cases += [(values, NAN) for values in ([-top, INF], [top, -top, NAN], [INF, INF], [1, -INF])]
    for values, expected in cases:
        got = reduce(np.array(values, dtype), op)
        np.testing.assert_array_equal([got.var, got.std, got.stats.var, got.stats.std], expected)


def test_the_mean_of_stats_survives_a_sum_that_overflows(reduce, rng):
    values = rng.uniform(1e38, 3e38, 1000).astype("f4")
    got = reduce(values, ops.stats)
    assert got.sum == INF
    np.testing.assert_allclose(got.mean, float(sum(map(Fraction, values.tolist())) / 1000), 1e-6)
