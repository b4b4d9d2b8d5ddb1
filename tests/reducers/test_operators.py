"""Every built-in against NumPy, on random and awkward data."""

import logging
import pickle
from unittest import mock

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import (
    LONG,
    assert_reduced,
    make_buffer,
    make_texture,
    need_features,
    random_values,
    read_result,
    run,
    shaders_of,
)

NAMES = [name for name in ops.__all__ if name != "fuse"]
# One shader for all of them. `stats` is made of the modules of those that are left out.
EVERY = ops.fuse(
    **{n: getattr(ops, n) for n in ("stats", "absmax", "any", "all", "argmin", "argmax")}
)
NAN, INF, TINY = np.nan, np.inf, np.float32(1e-45)

AWKWARD_FLOATS = [
    [INF, INF],
    [-INF, -INF],
    [-5.0] * 9,
    [2e38, 1e38],
    [1, INF, 5],
    [1, INF, -INF, 5],
    [0.0, -0.0, 0.0],
    [-0.0, 0.0],
    [2, 3, 0, 3, 3],
    [1, NAN, 2, NAN],
    [1, 2, -NAN, NAN],
    [NAN],
    [INF],
    [7.5],
]


def check_every(reducer, values):
    got = reducer.reduce_sync()
    for name, part in got._asdict().items():
        if name == "stats" and values.dtype.kind == "f" and np.abs(values).max(initial=0) > 1e19:
            # Squares of these overflow float32, in NumPy too.
            for field in "count", "min", "max", "sum", "mean":
                assert_reduced(field, getattr(part, field), values)
        else:
            assert_reduced(name, part, values)


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"])
def test_every_operator_agrees_with_numpy_on_textures(plain_device, rng, dtype):
    reducer = gr.ReduceTexture(lambda: texture, EVERY)
    cases = [random_values(rng, dtype, shape) for shape in [(1, 1), (7, 5), (1, 300), (211, 333)]]
    if dtype == "float32":
        cases += [np.array([row], dtype) for row in AWKWARD_FLOATS]
    else:
        info = np.iinfo(dtype)
        cases += [np.full((70, 130), end, dtype) for end in (info.min, info.max)]
        cases += [rng.integers(info.max - 9, info.max, (50, 200), dtype)]
    for values in cases:
        texture = make_texture(plain_device, values)
        check_every(reducer, values)


@pytest.mark.parametrize("dtype", ["float64", "int64", "uint64"])
def test_every_operator_serves_64_bit_elements(device, rng, dtype):
    need_features(device, "shader-int64", "shader-f64")
    reducer = gr.ReduceBuffer(lambda: buffer, EVERY, dtype=dtype)
    cases = [random_values(rng, dtype, 1001)]
    if dtype == "float64":
        cases += [np.array(row, dtype) for row in AWKWARD_FLOATS]
    for values in cases:
        buffer = make_buffer(device, values)
        check_every(reducer, values)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"][: 3 if LONG else 1])
@pytest.mark.directx
def test_each_operator_stands_alone(device, rng, name, dtype):
    values = random_values(rng, dtype, 1000)
    got = gr.reduce(make_buffer(device, values), getattr(ops, name), dtype=dtype)
    assert_reduced(name, got, values)


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"])
def test_selecting_nothing_gives_the_neutral_results(plain_device, dtype):
    reducer = gr.ReduceTexture(make_texture(plain_device, np.ones((4, 4), dtype)), EVERY)
    reducer.region = (1, 1, 0, 0)
    check_every(reducer, np.empty(0, dtype))


@pytest.mark.parametrize("nan_bits", [0x7FC00000, 0xFFC00000, 0x7F800001, 0xFFFFFFFF, 0x7FFFFFFF])
@pytest.mark.directx
def test_nan_propagates_from_any_place(plain_device, rng, nan_bits):
    reducer = gr.ReduceTexture(lambda: texture, EVERY)
    for place in [0, 1, 299, 300, 30_000, 150 * 300 - 1]:
        values = random_values(rng, "float32", (150, 300))
        values.view(np.uint32).flat[[place, -1]] = nan_bits
        texture = make_texture(plain_device, values)
        got = reducer.reduce_sync()
        assert np.isnan([*got.stats[1:], got.absmax]).all()
        assert got.argmin == got.argmax == place


@pytest.mark.directx
def test_subnormals_survive(plain_device):
    values = np.zeros((70, 301), "float32")
    values[33, 300], values[69, 7] = TINY, -2 * TINY
    got = gr.reduce(make_texture(plain_device, values), EVERY, region=(1, 1, 300, 69))
    assert (got.stats.min, got.stats.max, got.absmax) == (-2 * TINY, TINY, 2 * TINY)
    assert (got.argmin, got.argmax, got.any) == (68 * 300 + 6, 32 * 300 + 299, True)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_subnormals_survive_in_every_float_format(device, rng, dtype, channels):
    values = (rng.integers(-9, 9, (20, 30, channels)) * np.finfo(dtype).smallest_subnormal).astype(
        dtype
    )
    assert_reduced("minmax", gr.reduce(make_texture(device, values), ops.minmax), values[..., 0])


@pytest.mark.parametrize("format", ["r32float", "depth32float"])
def test_float32_texels_that_are_compared_are_not_gathered(device, format):
    """Only a GPU's gather flushes subnormals, so on a CPU driver no result would tell."""
    texture = device.create_texture(size=(4, 4, 1), format=format, usage="TEXTURE_BINDING")
    greatest, text = shaders_of(texture, ops.max, device)
    assert greatest == 0 and "textureGather(" not in text


def test_finding_an_expression_s_type_logs_nothing(device):
    texture = make_texture(device, np.full((4, 4), TINY * 2**40, "float32"))
    with mock.patch.object(logging.getLogger("wgpu"), "handle") as logged:
        assert gr.reduce(texture, ops.max, transform="bitcast<u32>(x) >> 23u") == 18
    assert logged.call_args_list == []


def test_histograms_and_quantiles_see_subnormal_texels(device):
    values = np.arange(1, 601, dtype="uint32").view("float32").reshape(20, 30)
    texture = make_texture(device, values)
    assert gr.Quantiles(texture, 0.5, method="lower").reduce_sync() == values.flat[299]
    # So many bins take another kernel.
    for bins in 4, 30_000:
        counts, edges = gr.Histogram(texture, bins, (1e-43, 1)).reduce_sync()
        assert counts.tolist() == np.histogram(values, edges)[0].tolist()


@pytest.mark.parametrize("name", ["any", "all"])
@pytest.mark.directx
def test_one_element_decides_any_and_all(either_device, name):
    usual = name == "all"
    reducer = gr.ReduceBuffer(lambda: buffer, getattr(ops, name))
    for length in 1, 1000, 50_000:
        values = np.full(length, usual, "float32")
        buffer = make_buffer(either_device, values)
        assert reducer.reduce_sync() == usual
        values[length // 3] = not usual
        buffer = make_buffer(either_device, values)
        assert reducer.reduce_sync() != usual


@pytest.mark.parametrize(
    ("values", "op", "properties", "want"),
    [
        ([[1, INF, -INF, 5]], ops.minmax, {"skip": "nonfinite"}, (1, 5)),
        ([[1, INF, NAN, 5]], ops.minmax, {"skip": "nan"}, (1, INF)),
        ([[NAN, 4, 9, NAN]], ops.argmax, {"skip": "nan"}, 2),
        ([[2e38, 3e38]], ops.min, {}, np.float32(2e38)),
    ],
)
def test_skipping_and_extremes(device, values, op, properties, want):
    assert gr.reduce(make_texture(device, np.array(values, "float32")), op, **properties) == want


def test_an_image_of_nan_has_no_statistics_and_no_exception(device):
    got = gr.reduce(make_texture(device, np.full((4, 4), NAN, "float32")), ops.stats, skip="nan")
    assert_reduced("stats", got, np.empty(0, "float32"))


@pytest.mark.directx
def test_integer_sums_are_exact_beyond_32_bits(plain_device):
    reducer = gr.ReduceTexture(
        make_texture(plain_device, np.full((512, 512), 65535, "uint16")), ops.sum
    )
    assert reducer.reduce_sync() == 17179607040
    assert reducer.result_dtype == np.uint64
    reducer.source = make_texture(plain_device, np.arange(10_000, dtype="uint32").reshape(100, 100))
    assert reducer.reduce_sync() == 49995000


def test_one_hot_texel_is_found(device):
    values = np.full((2048, 2048), 100, "uint16")
    values[1333, 777] = 60000
    assert gr.reduce(make_texture(device, values), ops.max) == 60000


@pytest.mark.parametrize(
    "shape",
    [{}, {"block_length": 16384, "force_workgroup_length": 2}],
    ids=["default", "long blocks"],
)
@pytest.mark.directx
def test_float_sums_stay_accurate(device, shape):
    tenths = np.full(1 << 22, 0.1, "float32")
    large_then_small = np.concatenate([[2.0**24], np.full(1 << 16, 1 / 4)]).astype("float32")
    for values in tenths, large_then_small, np.array([2.0**24] + [1] * 1000, "float32"):
        assert_reduced("sum", gr.reduce(make_buffer(device, values), ops.sum, **shape), values)


def test_half_floats_accumulate_in_float32(device):
    assert gr.reduce(make_texture(device, np.full((300, 300), 1000, "float16")), ops.sum) == 9e7


@pytest.mark.parametrize("centre", [1e4, 1e6])
@pytest.mark.directx
def test_variance_is_accurate_far_from_zero(device, rng, centre):
    values = (centre + rng.standard_normal(500_000)).astype("float32")
    assert_reduced("var", gr.reduce(make_buffer(device, values), ops.var), values)


def test_every_run_gives_the_same_bits(device, rng):
    reducer = gr.ReduceBuffer(make_buffer(device, random_values(rng, "float32", 1 << 20)), ops.sum)
    assert len({reducer.reduce_sync().tobytes() for _ in range(10)}) == 1


def test_the_result_buffer_has_the_reflected_layout(device, rng):
    values = random_values(rng, "float32", 1000)
    reducer = gr.ReduceBuffer(make_buffer(device, values), ops.stats)
    run(device, reducer)
    held = read_result(reducer)
    assert held.dtype.names == ("count", "min", "max", "sum", "mean", "var", "std")
    assert held.item() == reducer.reduce_sync()
    assert held["count"].dtype == np.int64


def test_results_and_operators_pickle(plain_device):
    texture = make_texture(plain_device, np.array([[1, 2]], "float32"))
    result = gr.reduce(texture, pickle.loads(pickle.dumps(EVERY)))
    assert pickle.loads(pickle.dumps(result)).stats.max == 2


def test_fuse_keeps_names_that_wgsl_reserves_and_nests(device):
    op = ops.fuse(type=ops.max, inner=ops.fuse(loop=ops.sum, var_=ops.count))
    got = gr.reduce(make_buffer(device, np.array([1, 5], "float32")), op)
    assert (got.type, got.inner.loop, got.inner.var_) == (5, 6, 2)


@pytest.mark.parametrize("named", [{}, {"a": 1}, {"_a": ops.sum}, {"class": ops.sum}])
def test_fuse_refuses_what_cannot_be_a_named_tuple(named):
    with pytest.raises(gr.ReduceError, match="fuse"):
        ops.fuse(**named)
