"""Quantiles against NumPy."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.distribution.support import any_bits, assert_quantiles
from tests.support import (
    QUANTILE_METHODS,
    dispatches_of,
    make_buffer,
    make_texture,
    need_features,
    random_values,
)

METHODS = "linear", "lower", "higher", "inverted_cdf"
MANY = [0.5, 0.0, 1.0, 0.01, 0.99, 0.5, 1 / 3, 0.1, 0.7, 0.29, 1e-300, 1 - 1e-16]


def check_methods(quantiles, values):
    for quantiles.method in METHODS:
        assert_quantiles(quantiles.reduce_sync(), values, quantiles.q, quantiles.method)


@pytest.mark.parametrize("q", [[0.99, 0.01], MANY], ids=["few", "many"])
def test_every_method_agrees_with_numpy_on_awkward_floats(plain_device, rng, q):
    quantiles = gr.Quantiles(np.float32([1]), q, device=plain_device)
    for values in (
        [3],
        [2, 1],
        rng.standard_normal(20_001),
        rng.integers(-3, 4, 1000),
        np.full(999, 0.1),
        any_bits(rng, np.float32, 3000),
        rng.integers(-50, 50, 100) * 1e-45,
        1 + rng.integers(0, 700, 5000) * 2.0**-23,
        [0.0, -0.0, -0.0, 0.0, -1],
        [-3e38, 3e38],
        [1, np.inf, -np.inf, 5],
        [np.inf, np.inf],
        [1, np.inf],
        [-np.inf, 1],
    ):
        quantiles.source = np.float32(values)
        check_methods(quantiles, quantiles.source)


def test_ranks_round_as_numpys_float64_does(device):
    quantiles = gr.Quantiles(np.float32([1]), np.arange(301) / 300)
    for count in 11, 100, 101, 301, 1000:
        quantiles.source = np.arange(count, dtype=np.float32)
        check_methods(quantiles, quantiles.source)


def test_ranks_are_exact_past_what_float32_can_count(device):
    count, q = (1 << 24) + 1001, 0.99999
    rank = int((count - 1) * q)
    values = np.repeat(np.uint8([0, 1, 2, 3]), [rank, 1, 1, count - rank - 2])
    quantiles = gr.Quantiles(make_buffer(device, values), q, dtype=np.uint8, count=count)
    assert quantiles.reduce_sync() == pytest.approx(1 + (count - 1) * q - rank, rel=1e-9)


def test_the_result_has_the_shape_of_q(device, rng):
    values = rng.random(100, np.float32)
    assert isinstance(gr.Quantiles(values, 0.5).reduce_sync(), np.float32)
    for q in 0.5, [0.5], np.array([[0.1, 0.9], [0.9, 0.1]]):
        assert_quantiles(gr.Quantiles(values, q).reduce_sync(), values, q)


def test_integer_q_selects_an_infinity_as_in_numpy(device):
    assert gr.Quantiles(np.float32([1, np.inf]), [0, 1]).reduce_sync().tolist() == [1, np.inf]


@pytest.mark.directx
def test_nan_propagates_unless_skipped(device, rng):
    values = rng.standard_normal(5000, np.float32)
    quantiles = gr.Quantiles(values, [0.01, 0.5])
    for values[1234] in np.nan, -np.nan:
        assert np.isnan(quantiles.reduce_sync()).all()
    values[1234] = 0
    assert_quantiles(quantiles.reduce_sync(), values, quantiles.q)
    values[::7], quantiles.skip = np.nan, "nan"
    check_methods(quantiles, values[~np.isnan(values)])
    values[:] = np.nan
    assert np.isnan(quantiles.reduce_sync()).all()


def test_nothing_selected_gives_nan_or_zero(device):
    assert np.isnan(gr.Quantiles(np.int32([]), 0.5).reduce_sync())
    assert gr.Quantiles(np.int32([]), 0.5, method="lower").reduce_sync() == 0


def reads_of_source(quantiles):
    return (len(dispatches_of(quantiles)) - 1) // 2


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "f2", "i4", "u4", "f8", "i8"])
def test_each_type_takes_a_pass_for_each_byte(device, rng, dtype):
    if dtype[1] == "8":
        need_features(device, "shader-f64", "shader-int64")
    values = any_bits(rng, dtype, 4000) if dtype[0] == "f" else random_values(rng, dtype, 4000)
    quantiles = gr.Quantiles(values, np.linspace(0, 1, 37))
    check_methods(quantiles, values)
    assert reads_of_source(quantiles) == values.itemsize


@pytest.mark.parametrize(
    ("q", "memory", "passes"),
    [(0.5, 32768, 3), ([0.01, 0.99], 32768, 3), ([0.1, 0.5, 0.9], 32768, 4), (0.5, 16384, 4)],
)
def test_few_quantiles_take_wider_digits(device, rng, monkeypatch, q, memory, passes):
    monkeypatch.setitem(device.limits, "max-compute-workgroup-storage-size", memory)
    quantiles = gr.Quantiles(np.float32([1]), q)
    for values in any_bits(rng, np.float32, 3000), 1 + rng.integers(0, 2000, 3000) * 2.0**-23:
        quantiles.source = np.float32(values)
        assert_quantiles(quantiles.reduce_sync(), quantiles.source, q)
    assert reads_of_source(quantiles) == passes


def test_bfloat16(device, rng):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    values = random_values(rng, np.float32, 999).astype(ml_dtypes.bfloat16)
    quantiles = gr.Quantiles(values, MANY)
    check_methods(quantiles, values.astype(np.float32))
    assert reads_of_source(quantiles) == 2


@pytest.mark.parametrize(
    ("format", "dtype", "channels", "raw", "passes"),
    [
        ("r8unorm", "u1", 1, False, 1),
        ("r8snorm", "i1", 1, False, 1),
        ("r8snorm", "i1", 1, True, 1),
        ("rgba8unorm-srgb", "u1", 4, False, 2),
        ("r16uint", "u2", 1, False, 2),
        ("r16float", "f2", 1, False, 2),
    ],
)
def test_narrow_textures_give_the_very_values_that_shaders_read(
    device, rng, format, dtype, channels, raw, passes
):
    texture = make_texture(device, random_values(rng, dtype, (33, 41, channels)), format)
    as_read = gr.ReduceTextureToBuffer(
        texture, ops.max, block_size=(1, 1), force_workgroup_size=(1, 1), raw=raw
    )
    quantiles = gr.Quantiles(texture, np.linspace(0, 1, 90), raw=raw)
    check_methods(quantiles, as_read.reduce_sync())
    assert reads_of_source(quantiles) == passes


def test_a_transform_or_a_mixed_list_takes_all_passes(device, rng):
    small, floats = random_values(rng, "u1", (9, 9)), rng.random((9, 9), np.float32) * 1000
    wide = gr.Quantiles(small, 0.3, method="lower", transform=lambda x: x * 1000)
    assert wide.reduce_sync() == np.quantile(small * np.int32(1000), 0.3, method="lower")
    both = [make_texture(device, small * 0, "r8unorm"), make_texture(device, floats)]
    assert_quantiles(gr.Quantiles(both, 0.8).reduce_sync(), np.stack([small * 0, floats]), 0.8)


def test_the_most_quantiles_at_once(device, rng):
    values, q = random_values(rng, np.int16, 270_000), rng.random(4096)
    assert_quantiles(gr.Quantiles(values, q).reduce_sync(), values, q)


def test_each_channel_has_its_own_nan_and_its_own_ranks(device, rng):
    image = random_values(rng, np.float16, (50, 60, 4))
    image[..., 1], image[3, 4, 2] = image[..., 0], np.nan
    q = np.linspace(0, 1, 300)
    got = gr.Quantiles(make_texture(device, image), q, source_component="rgba").reduce_sync()
    want = np.quantile(image.astype(np.float64), q, axis=(0, 1))
    np.testing.assert_array_equal(got, want.astype(np.float32), strict=True)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_every_method_of_numpy(rng, dtype):
    q = np.concatenate([np.linspace(0, 1, 41), rng.random(5)])
    work = gr.Quantiles(np.ones(1, dtype), q)
    for count in 1, 2, 5, 20, 21, 1000:
        work.source = random_values(rng, dtype, count)
        for work.method in QUANTILE_METHODS:
            assert_quantiles(work.reduce_sync(), work.source, q, work.method)


@pytest.mark.parametrize(
    "values",
    [[4, 6, np.inf], [4, np.inf], [-np.inf, 4], [-np.inf, 1, 2], [np.inf] * 2, [-np.inf, np.inf]],
)
def test_a_median_beside_an_infinity_is_numpy_s_median(values):
    with np.errstate(invalid="ignore"):
        np.testing.assert_equal(
            gr.Quantiles(np.float32(values), 0.5).reduce_sync(), np.median(values)
        )


def test_quantiles_of_integers_reach_the_host_as_float64():
    median = gr.Quantiles(np.int32([2000000001, 2000000003, 2000000005]), 0.5)
    np.testing.assert_array_equal(median.reduce_sync(), np.float64(2000000003), strict=True)
    np.testing.assert_array_equal(median.output.numpy(), np.float32(2000000003), strict=True)


def test_weighted_groups_of_an_empty_source():
    nothing = np.zeros((3, 0))
    work = gr.Quantiles(nothing, 0.5, method="inverted_cdf", weights=nothing, axis=1)
    np.testing.assert_array_equal(work.reduce_sync(), [np.nan] * 3)
