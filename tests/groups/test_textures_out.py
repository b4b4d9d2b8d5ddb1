"""Results in textures, pyramids, and results that run over frames."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, WEIGHTED, assert_same
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.groups.test_labels_and_segments import digits_of
from tests.support import (
    counting,
    is_opengl,
    make_layers,
    make_texture,
    not_on_opengl,
    random_values,
    run,
    write_texture,
)


def texels(work, dtype, level=0):
    """As (layers, rows, columns, channels)."""
    texture = work.texture
    width, height = (max(side >> level, 1) for side in texture.size[:2])
    channels = len(texture.format) - len(texture.format.lstrip("rgba"))
    layout = {
        "bytes_per_row": width * channels * np.dtype(dtype).itemsize,
        "rows_per_image": height,
    }
    size = width, height, texture.size[2]
    data = work.device.queue.read_texture({"texture": texture, "mip_level": level}, layout, size)
    return np.frombuffer(data, dtype).reshape(*size[::-1], channels)


def test_a_kept_texture_follows_the_result_s_size(plain_device, rng):
    work = gr.ReduceTexture(lambda: source, ops.minmax, axis=0, out="rg32float")
    textures = []
    for shape in (3, 5, 7), (4, 5, 7), (2, 33, 20):
        volume = random_values(rng, "i2", (*shape, 1))
        source = make_layers(plain_device, volume)
        textures.append(work.texture)
        run(plain_device, work)
        want = np.concatenate([volume.min(0), volume.max(0)], -1).astype("f4")
        assert_same(texels(work, "f4")[0, ..., :2], want)
    assert textures[0] is textures[1] is not textures[2]


def test_results_of_one_to_three_axes_convert_to_the_format(plain_device, rng):
    values = rng.random((3, 4, 5), np.float32)
    work = gr.ReduceBuffer(
        gr.asarray(values, device=plain_device), ops.argmax, axis=(0, 1), out="r32sint"
    )
    work.reduce_sync()
    assert texels(work, "i4").ravel().tolist() == values.reshape(12, 5).argmax(0).tolist()
    work.op, work.axis, work.out = ops.max, (), "rgba16float"
    if is_opengl(plain_device):
        with pytest.raises(gr.ReduceError, match="only the first layer"):
            work.reduce_sync()
        return
    work.reduce_sync()
    np.testing.assert_allclose(
        texels(work, "f2"), np.stack([values, 0 * values, 0 * values, 1 + 0 * values], -1), 1e-3
    )
    assert work.texture.dimension == "3d"


def test_a_texture_of_the_user_s_gets_each_channel(device, rng):
    stack = rng.integers(0, 256, (5, 6, 7, 4), "u1")
    out = device.create_texture(
        size=(7, 6, 1), format="rgba8unorm", usage="STORAGE_BINDING|COPY_SRC"
    )
    source = make_layers(device, stack, "rgba8unorm")
    median = gr.Quantiles(source, 0.5, axis=0, source_component="rgba", out=out)
    median.reduce_sync()
    assert median.texture is out
    assert_same(texels(median, "u1")[0], np.median(stack, 0).astype("u1"))


def test_a_target_that_does_not_fit_is_told_what_it_needs(device, plain_device):
    def target(size=(4, 1, 1), format="rgba32float", usage="STORAGE_BINDING", on=device):
        return on.create_texture(size=size, format=format, usage=usage)

    work = gr.ReduceBuffer(gr.asarray(np.ones((4, 2), "f4")), ops.minmax, axis=1)
    for out, message in [
        (target(size=(5, 1, 1)), r"needs the size \(4, 1, 1\)"),
        (target(format="r32float"), "2 or more channels of floats, such as rg32float"),
        ("rg32uint", "of floats"),
        (target(usage="COPY_DST"), "STORAGE_BINDING"),
        (target(on=plain_device), "another device"),
        ("r8unorm", "a format that shaders can write"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            work.out = out
            work.reduce_sync()
    work.op, work.out = ops.stats, "rgba32float"
    with pytest.raises(gr.ReduceError, match="up to four channels or fields"):
        work.reduce_sync()
    work.out = None
    with pytest.raises(gr.ReduceError, match="fills no texture"):
        _ = work.texture


def cells_of(shape):
    """For each level, the cell of each texel, and the level's shape."""
    for k in range(max(max(shape).bit_length() - 1, 1)):
        size = [max(side >> (k + 1), 1) for side in shape]
        y, x = (
            np.minimum(at >> (k + 1), n - 1) for at, n in zip(np.indices(shape), size, strict=True)
        )
        yield y * size[1] + x, size


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_each_texel_counts_once_in_each_level_at_any_size(plain_device, rng, adapter):
    with as_adapter(adapter):
        work = gr.Pyramid(lambda: texture, WEIGHTED)
        for shape in (1, 1), (1, 37), (600, 1), (2, 3), (64, 64), (127, 143), (271, 530):
            image = random_values(rng, "u2", shape)
            texture, terms = (
                make_texture(plain_device, image),
                image.ravel() * (2 * np.arange(image.size, dtype="u4") + 1),
            )
            levels = work.reduce_sync()
            assert len(levels) == work.texture.mip_level_count
            for level, (got, (cells, size)) in enumerate(zip(levels, cells_of(shape), strict=True)):
                want = np.full(size, 7, "u4")
                np.add.at(want.ravel(), cells.ravel(), terms)
                assert_same(got, want)
                assert_same(texels(work, "u4", level)[0, ..., 0], want)


def test_a_pyramid_keeps_the_order_of_an_operator(device, rng):
    image = random_values(rng, "u4", (11, 21))
    work = gr.Pyramid(make_texture(device, image), DIGITS, 3)
    for level, (got, (cells, _)) in enumerate(
        zip(work.reduce_sync(), cells_of(image.shape), strict=False)
    ):
        assert got.ravel().tolist() == [
            digits_of(image, np.flatnonzero(cells == k)) for k in range(got.size)
        ]
        assert_same(texels(work, "u4", level)[0, ..., 0], got)
    assert level == 2


@pytest.mark.slow
def test_pyramids_of_depth_of_channels_and_of_many_fields(device, rng):
    not_on_opengl(device, "depth textures cannot be written")
    depth = rng.integers(0, 65536, (9, 40), "u2")
    levels = gr.Pyramid(
        make_texture(device, depth, "depth16unorm"), ops.minmax, raw=True
    ).reduce_sync()
    assert (levels[-1].min.item(), levels[-1].max.item()) == (depth.min(), depth.max())
    image = rng.random((8, 8, 4), np.float32)
    means = gr.Pyramid(make_texture(device, image), ops.mean, source_component="rgb")
    means.reduce_sync()
    np.testing.assert_allclose(texels(means, "f4", 2).ravel(), [*image.mean((0, 1))[:3], 1], 1e-6)
    assert (
        gr.Pyramid(make_texture(device, image), ops.stats).reduce_sync()[1].count.tolist()
        == [[16] * 2] * 2
    )
    with pytest.raises(gr.ReduceError, match="levels=4 is too many"):
        gr.Pyramid(make_texture(device, image), ops.max, 4).reduce_sync()


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_running_statistics_of_a_movie(plain_device, rng, adapter):
    movie = random_values(rng, "f4", (70, 19, 70))
    frame = make_texture(plain_device, movie[0])
    with as_adapter(adapter), bindings_of(plain_device, 40_000):
        work = gr.Accumulate(
            frame, ops.fuse(max=ops.max, when=ops.argmax, mean=ops.mean, std=ops.std)
        )
        work.reduce_sync()
        with counting(plain_device) as made:
            for image in movie[1:]:
                write_texture(plain_device, frame, image)
                run(plain_device, work)
    got = work.read_sync()
    assert not made
    assert_same(got.max, movie.max(0))
    assert_same(got.when, movie.argmax(0))
    np.testing.assert_allclose([got.mean, got.std], [movie.mean(0), movie.std(0)], 1e-5, 1e-4)


@pytest.mark.parametrize("dtype", ["f4", "i4", "u4"])
@pytest.mark.parametrize("name", ["min", "max"])
def test_running_extremes_tell_nothing_selected_from_nan(plain_device, rng, name, dtype):
    movie = random_values(rng, dtype, (6, 3000))
    shown = rng.random(movie.shape) < 0.3
    if dtype == "f4":
        movie[rng.random(movie.shape) < 0.1] = np.nan
    source = gr.asarray(movie[0], device=plain_device)
    work = gr.Accumulate(source, getattr(ops, name))
    with bindings_of(plain_device, 8192):
        for _ in range(2):
            for frame, mask in zip(movie, shown, strict=True):
                work.mask = mask
                source.write(frame)
                got = work.reduce_sync()
            assert_same(got, gr.reduce(movie, getattr(ops, name), axis=0, mask=shown))
            assert_same(
                got[shown.any(0)], getattr(np.ma.array(movie, mask=~shown), name)(0).compressed()
            )
            work.reset()
            shown = ~shown


def test_a_mean_stays_accurate_over_100_000_frames(device):
    work = gr.Accumulate(gr.asarray(np.float32([0.1, 1e4 / 3])), ops.mean)
    for _ in range(10):
        encoder = device.create_command_encoder()
        compute_pass = encoder.begin_compute_pass()
        for _ in range(10_000):
            work.dispatches(compute_pass)
        compute_pass.end()
        device.queue.submit([encoder.finish()])
    np.testing.assert_allclose(work.read_sync(), np.float32([0.1, 1e4 / 3]), 2e-6)


def test_it_goes_on_through_new_sources_until_reset_or_another_shape(device):
    work = gr.Accumulate(np.int32([[1, 2, 3]]), ops.sum, where=lambda x: x != 2)
    with chunks_of(4):
        assert work.reduce_sync().tolist() == [[1, 0, 3]]
    work.source = make_texture(device, np.int16([[10, 20, 30]]))
    assert work.reduce_sync().tolist() == [[11, 20, 33]]
    work.reset()
    assert work.reduce_sync().tolist() == [[10, 20, 30]]
    work.source = gr.asarray(np.int32([[5], [6], [7]]))
    assert work.reduce_sync().tolist() == [[5], [6], [7]]


def test_a_running_result_follows_what_its_operator_captured():
    gain = gr.Param(2.0)
    scaled_peak = gr.BinOp(lambda a, b: max(a, b), 0.0, finish=lambda peak: peak * gain)
    work = gr.Accumulate(gr.asarray(np.float32([1, 2])), scaled_peak)
    assert work.reduce_sync().tolist() == [2, 4]
    gain.value = 3.0
    assert work.reduce_sync().tolist() == [3, 6]


def test_an_exposure_adapts_with_an_operator_that_keeps_the_order():
    brightness = gr.asarray(np.float32([8, 8]))
    # Each run is the map y -> a y + b. The first one forgets what came before.
    easing = gr.BinOp(
        lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]),
        (1.0, 0.0),
        lift=lambda x, run: (0.0, x) if run == 0 else (0.5, 0.5 * x),
        finish=lambda total: total[1],
        commutative=False,
    )
    exposure = gr.Accumulate(gr.ReduceBuffer(brightness, ops.mean), easing)
    assert exposure.reduce_sync() == 8
    brightness.write(0)
    assert [exposure.reduce_sync() for _ in range(3)] == [4, 2, 1]


@pytest.mark.slow
def test_channels_stay_channels_along_a_chain(device, rng):
    image = rng.random((32, 48, 4), "f4")
    work = gr.ReduceTexture(make_texture(device, image), ops.sum, axis=(), source_component="rgba")
    for last in [
        gr.PrefixScan(work, axis=1),
        gr.Accumulate(work, ops.sum),
        gr.Sort(work, axis=1),
        gr.ReduceBuffer(work, ops.sum, segments=32, axis=0),
    ]:
        last.out = "rgba32float"
        assert last.texture.size == (48, 32, 1)
    halved = image.reshape(16, 2, 24, 2, 4).max((1, 3))
    np.testing.assert_array_equal(gr.reduce(work, ops.max, tile_size=(2, 2)), halved)
    np.testing.assert_array_equal(gr.Pyramid(work, ops.max, 1).reduce_sync(), [halved])
    np.testing.assert_array_equal(gr.reduce(work, ops.max, regions=[(2, 0, 2, 2)]), [halved[0, 1]])


def test_a_histogram_writes_its_counts(device, rng):
    image = rng.random((5, 300), "f4")
    work = gr.Histogram(image, 64, (0, 1), axis=1, out="r32float")
    counts = work.reduce_sync().counts
    data = device.queue.read_texture({"texture": work.texture}, {"bytes_per_row": 256}, (64, 5, 1))
    np.testing.assert_array_equal(np.frombuffer(data, "f4").reshape(5, 64), counts)


def test_pyramids_of_arrays(rng):
    volume = rng.random((2, 8, 16), "f4")
    want = volume.reshape(2, 4, 2, 8, 2).max((2, 4))
    np.testing.assert_array_equal(gr.Pyramid(volume, ops.max).reduce_sync()[0], want)
    np.testing.assert_array_equal(
        gr.Pyramid(gr.asarray(volume[0]), ops.max).reduce_sync()[0], want[0]
    )
