"""Axes of textures, histograms, quantiles and scans, and tiles of any size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, WEIGHTED, assert_same, every_choice_of_axes, expected
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.support import make_layers, make_texture, random_values, too_long_for_swiftshader


def volume_as(kind, device, volume):
    if kind == "list":
        return [make_texture(device, layer) for layer in volume]
    if kind in ("Array", "host"):
        return gr.asarray(volume, device=device) if kind == "Array" else volume
    return make_layers(device, volume[..., None], dimension=kind)


@pytest.mark.parametrize("op", [WEIGHTED, DIGITS], ids=["commutative", "ordered"])
@pytest.mark.parametrize("kind", ["3d", "2d", "list"])
def test_every_choice_of_a_texture_s_axes(plain_device, rng, op, kind):
    volume = random_values(rng, "u2", (5, 23, 70))
    work = gr.ReduceTexture(volume_as(kind, plain_device, volume), op)
    for work.axis in every_choice_of_axes(3):
        assert_same(work.reduce_sync(), expected(op, volume, work.axis))


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_a_slab_of_a_region_keeps_its_channels_last(device, rng, adapter):
    volume = random_values(rng, "f2", (9, 40, 600, 4))
    with as_adapter(adapter):
        work = gr.ReduceTexture(
            make_layers(device, volume), ops.max, source_component="rgb", keepdims=True
        )
        work.layer, work.region = slice(2, -1), (3, 1, 590, 38)
        for work.axis in 0, -1, (1, 2), (0, 1, 2):
            assert_same(
                work.reduce_sync(),
                volume[2:-1, 1:39, 3:593, :3]
                .max(2 if work.axis == -1 else work.axis, keepdims=True)
                .astype("f4"),
            )
        work.layer, work.axis, work.keepdims = 4, 0, False
        assert_same(work.reduce_sync(), volume[4, 1:39, 3:593, :3].max(0).astype("f4"))


def test_statistics_of_rows_and_columns_on_the_path_of_gpus(device, rng):
    too_long_for_swiftshader(device)
    image = random_values(rng, "f4", (75, 1101, 4))
    with as_adapter("DISCRETE"):
        work = gr.ReduceTexture(make_texture(device, image), ops.stats, source_component="rgba")
        for work.axis in 0, 1:
            got = work.reduce_sync()
            assert (got.count == image.shape[work.axis]).all()
            assert_same(got.max, image.max(work.axis))
            np.testing.assert_allclose(got.std, image.std(work.axis, dtype="f8"), 1e-5)


def test_profiles_of_an_image_that_is_tiled_in_textures(device, rng):
    image = random_values(rng, "u4", (30, 41))
    rows = [
        [make_texture(device, part) for part in np.split(row, [16, 32], 1)]
        for row in np.split(image, [16])
    ]
    for axis in 0, 1, ():
        assert_same(
            gr.reduce(rows, DIGITS, axis, region=(2, 3, 35, 20)),
            expected(DIGITS, image[3:23, 2:37], axis),
        )


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_tiles_of_any_size_and_their_arg_indices(plain_device, rng, adapter):
    volume = rng.permutation(3 * 70 * 131).reshape(3, 70, 131).astype("f4")
    with as_adapter(adapter):
        work = gr.ReduceTextureToBuffer(make_layers(plain_device, volume[..., None]), ops.argmax)
        for size in (
            (1, 1),
            (2, 2),
            (3, 1),
            (1, 5),
            (16, 16),
            (100, 64),
            (999, 999),
            (7, 5, 2),
            (1, 1, 3),
        ):
            work.tile_size, maxima = size, volume
            for axis, step in zip((2, 1, 0), size, strict=False):
                maxima = np.maximum.reduceat(maxima, range(0, volume.shape[axis], step), axis)
            assert_same(volume.flat[work.reduce_sync()], maxima)
            assert work.tile_size == size


def test_tile_size_is_independent_of_the_launch_and_keeps_the_order(device, rng):
    image = random_values(rng, "u4", (5, 7))
    work = gr.ReduceTextureToBuffer(
        make_texture(device, image), DIGITS, block_size=(2, 2), force_workgroup_size=(3, 1)
    )
    launched = work.reduce_sync()
    work.tile_size, work.block_size = work.tile_size, (1, 1)
    assert_same(work.reduce_sync(), launched)
    work.tile_size = None
    assert (work.tile_size, work.result_shape) == ((3, 1), (5, 3))


@pytest.mark.parametrize("kind", ["3d", "list", "Array", "host"])
def test_histograms_and_quantiles_along_every_choice_of_axes(plain_device, rng, kind):
    volume, q = random_values(rng, "f4", (6, 9, 14)), [0.1, 0.5, 1]
    source = volume_as(kind, plain_device, volume)
    histogram, quantiles = (
        gr.Histogram(source, 5, device=plain_device),
        gr.Quantiles(source, q, device=plain_device),
    )
    with chunks_of(1000):
        for axis in every_choice_of_axes(3)[1:]:
            histogram.axis = quantiles.axis = axis
            assert_same(
                quantiles.reduce_sync(), np.quantile(volume.astype("f8"), q, axis).astype("f4")
            )
            lines = np.moveaxis(volume, axis, range(-len(axis), 0)).reshape(
                *np.delete(volume.shape, axis), -1
            )
            assert_same(
                histogram.reduce_sync().counts,
                np.apply_along_axis(lambda x: np.histogram(x, 5)[0], -1, lines),
            )


@pytest.mark.parametrize("length", [1, 2, 33, 4096, 4097])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_quantiles_of_short_and_long_lines_with_gaps(device, rng, dtype, length):
    rows = random_values(rng, dtype, (5, length)).astype("f8")
    rows[1, -1] = np.nan if dtype == "f4" else 0
    shown = rng.random(rows.shape) < 0.8
    shown[1], shown[3] = True, False
    work = gr.Quantiles(
        gr.asarray(rows.astype(dtype).T.copy()), [0.3, 0.5], axis=0, mask=shown.T, keepdims=True
    )
    want = [
        np.quantile(row[kept], work.q) if kept.any() else [np.nan] * 2
        for row, kept in zip(rows, shown, strict=True)
    ]
    for _ in range(2):
        got = work.reduce_sync()
        assert_same(got, np.transpose(want)[:, None].astype(got.dtype))


def test_the_median_of_a_stack_past_one_binding_on_the_path_of_gpus(device, rng):
    stack = random_values(rng, "u1", (21, 50, 60, 3))
    with as_adapter("DISCRETE"), bindings_of(device, 100_000):
        got = gr.Quantiles(gr.asarray(stack), 0.5, axis=0, components=3).reduce_sync()
    assert_same(got, np.median(stack, 0))


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
@pytest.mark.parametrize("kind", ["Array", "host"])
def test_scans_along_each_axis(device, rng, kind, adapter):
    if adapter != "CPU":
        too_long_for_swiftshader(device)
    values = random_values(rng, "i2", (3, 9000, 5))
    with as_adapter(adapter), chunks_of(20_000), bindings_of(device, 300_000):
        work = gr.PrefixScan(volume_as(kind, device, values))
        for work.axis in 1, None:
            assert_same(work.reduce_sync(), values.cumsum(work.axis))
        # Each line has a workgroup, so many short ones would take a CPU driver long.
        work.source = volume_as(kind, device, values[:, :40])
        for work.axis in 0, -1:
            assert_same(work.reduce_sync(), values[:, :40].cumsum(work.axis))


def test_two_scans_make_a_summed_area_table(rng):
    image = rng.integers(0, 256, (40, 50, 6), "u4")
    down = gr.PrefixScan(gr.asarray(image), axis=0, components=6, initial=tuple(range(6)))
    table = gr.PrefixScan(down, axis=1, components=6)
    assert_same(table.reduce_sync(), (image.cumsum(0) + np.arange(6, dtype="u8")).cumsum(1))


def test_mistakes_are_named(device):
    small, large = (make_texture(device, np.ones((n, n), "f4")) for n in (2, 3))
    for mistake, message in [
        (lambda: gr.reduce(small, ops.sum, 2), "axis 2 is out of range"),
        (lambda: gr.reduce([small, large], ops.sum, 0), "must have one size"),
        (lambda: gr.reduce(small, ops.sum, layer=slice(0, 2)), "out of range"),
        (lambda: gr.reduce(small, ops.sum, layer=slice(0, 1, 2)), "step 1"),
        (lambda: gr.reduce(small, ops.sum, tile_size=(0, 1)), "at least 1"),
        (lambda: gr.reduce(small, ops.sum, 0, tile_size=(1, 1)), "not tile_size and axis"),
        (lambda: gr.PrefixScan(np.ones((2, 2)), axis=()).reduce_sync(), "needs an axis"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            mistake()


def tile_maxima(image, width, height):
    rows = np.maximum.reduceat(image, range(0, image.shape[-2], height), axis=-2)
    return np.maximum.reduceat(rows, range(0, image.shape[-1], width), axis=-1)


@pytest.mark.parametrize("shape", [(75, 43), (3, 29, 43)])
def test_tiles_of_an_array_that_needs_several_chunks(device, rng, shape):
    image = rng.random(shape, "f4")
    for size in (4, 3), (43, 1), (1, 1), (5, 7):
        want = tile_maxima(image, *size)
        with chunks_of(2048):
            assert_array_equal(gr.reduce(image, ops.max, tile_size=size), want)
        with bindings_of(device, 4096):
            work = gr.ReduceBuffer(gr.asarray(image), ops.max, tile_size=size)
            assert_array_equal(work.reduce_sync(), want)
            work.op = ops.argmax
            assert_array_equal(image.ravel()[work.reduce_sync()], want)


def test_a_pyramid_of_an_array_that_needs_several_chunks(rng):
    image = rng.random((72, 44), "f4")
    with chunks_of(4096):
        levels = gr.Pyramid(image, ops.max, levels=2).reduce_sync()
    for level, side in zip(levels, (2, 4), strict=True):
        assert_array_equal(level, tile_maxima(image, side, side))


def test_indices_of_a_scan_along_two_axes(rng):
    image = rng.random((2, 7, 9), "f4")
    got = gr.PrefixScan(image, ops.argmax, axis=(1, 2)).reduce_sync()
    for layer, row, column in np.ndindex(image.shape):
        want = image[layer, : row + 1, : column + 1].max()
        assert image[layer].ravel()[got[layer, row, column]] == want


def test_the_tiles_of_a_stack_of_one_image_keep_its_axis(device, rng):
    stack = rng.random((1, 6, 10), "f4")
    for source in stack, gr.asarray(stack):
        got = gr.reduce(source, ops.max, tile_size=(4, 3))
        assert_array_equal(got, tile_maxima(stack, 4, 3), strict=True)
    assert gr.Quantiles(stack, 0.5, tile_size=(4, 3)).reduce_sync().shape == (1, 2, 3)
    mask = make_texture(device, stack[0])
    assert gr.reduce(gr.asarray(stack), ops.max, tile_size=(4, 3), mask=mask).shape == (1, 2, 3)
    (level,) = gr.Pyramid(stack, ops.max, levels=1).reduce_sync()
    assert_array_equal(level, tile_maxima(stack, 2, 2), strict=True)
