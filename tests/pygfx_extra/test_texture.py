"""`texture(work)` draws what a pygfx texture of NumPy's result draws."""

import gc
import weakref

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import counting

gfx = pytest.importorskip("pygfx")
extra = pytest.importorskip("gpureduce.pygfx")


@pytest.fixture
def volume(rng):
    return rng.random((7, 10, 13), np.float32)


@pytest.fixture
def projection(volume):
    source = extra.source(gfx.Texture(volume, dim=3))
    return gr.ReduceTexture(source, ops.max, axis=0, out="r32float")


def image_of(grid):
    return gfx.Image(gfx.Geometry(grid=grid), gfx.ImageBasicMaterial(clim=(0, 1)))


def assert_shows(renderer, image, values):
    pictures = []
    for each in image, image_of(np.ascontiguousarray(values)):
        camera = gfx.OrthographicCamera()
        camera.show_object(each, match_aspect=True)
        renderer.render(each, camera)
        pictures.append(renderer.snapshot())
    np.testing.assert_array_equal(*pictures)
    assert len(np.unique(pictures[0])) > 5


def test_it_follows_the_work_to_each_size_format_and_texture(renderer, projection, volume):
    image = image_of(shown := extra.texture(projection))
    projection.run()
    assert_shows(renderer, image, volume.max(0))

    projection.layer = slice(2, 4)
    projection.run()
    assert_shows(renderer, image, volume[2:4].max(0))

    for axis in 2, 0, 2:
        projection.axis = axis
        encoder = renderer.device.create_command_encoder()
        projection.commands(encoder)
        renderer.device.queue.submit([encoder.finish()])
        assert_shows(renderer, image, volume[2:4].max(axis))

    usage = "STORAGE_BINDING|TEXTURE_BINDING"
    projection.out = renderer.device.create_texture(size=shown.size, format="r32float", usage=usage)
    projection.layer = slice(4, 6)
    projection.run()
    assert_shows(renderer, image, volume[4:6].max(2))

    projection.op, projection.out = ops.minmax, "rg32float"
    projection.run()
    slab = volume[4:6]
    assert_shows(renderer, image, last := np.dstack([slab.min(2), slab.max(2)]))

    projection.destroy()
    assert_shows(renderer, image, last)


def test_a_pyramid_shows_its_first_level(renderer, rng):
    values = rng.random((12, 16), np.float32)
    pyramid = gr.Pyramid(extra.source(gfx.Texture(values, dim=2)), ops.min)
    pyramid.run()
    assert_shows(renderer, image_of(extra.texture(pyramid)), values.reshape(6, 2, 8, 2).min((1, 3)))


def test_a_result_of_three_axes_is_a_volume_and_showing_it_runs_nothing(volume):
    total = gr.Accumulate(extra.source(gfx.Texture(volume, dim=3)), ops.sum, out="r32float")
    shown = extra.texture(total)
    assert (shown.dim, shown.size) == (3, (13, 10, 7))
    total.run()
    assert gr.reduce(extra.source(shown), ops.max) == volume.max()


def test_an_unchanged_run_makes_nothing(projection):
    shown = extra.texture(projection)
    projection.run()
    with counting(projection.device) as made:
        projection.run()
    assert not made
    assert shown.data is None


def test_the_work_does_not_keep_it_alive(projection):
    shown = weakref.ref(extra.texture(projection))
    gc.collect()
    assert shown() is None
    projection.run()
    assert not projection.rebuilds.observers


def test_what_cannot_be_shown_is_refused(projection):
    with pytest.raises(TypeError, match="not ReducePass; pass its reducer"):
        extra.texture(extra.ReducePass(ops.max))
    with pytest.raises(ValueError, match="'srgb', 'physical'"):
        extra.texture(projection, colorspace="yuv420p")
    with pytest.raises(ValueError, match=r"device=renderer\.device"):
        extra.texture(gr.ReduceBuffer(gr.asarray(np.ones(3, "f4")), ops.max, out="r32float"))
    with pytest.raises(ValueError, match="a format that shaders can write"):
        projection.out = "r16float"
    projection.out = projection.device.create_texture(
        size=(13, 10, 1), format="r32float", usage="STORAGE_BINDING"
    )
    with pytest.raises(ValueError, match="TEXTURE_BINDING"):
        extra.texture(projection)
    projection.out = None
    with pytest.raises(gr.ReduceError, match="fills no texture; set out"):
        extra.texture(projection)


def test_it_follows_the_pyramid_of_a_pass_through_a_resize(canvas, renderer):
    depth = extra.ReducePass(lambda depth: gr.Pyramid(depth, ops.min), "depth", read_back=False)
    renderer.effect_passes = [depth]
    scene = gfx.Background.from_color("black"), gfx.OrthographicCamera()
    renderer.render(*scene)
    shown = extra.texture(depth.reducer)
    assert shown.size == (24, 16, 1)
    canvas.set_logical_size(31, 20)
    renderer.render(*scene)
    assert shown.size == (15, 10, 1)
    assert extra.source(shown)() is depth.reducer.texture
