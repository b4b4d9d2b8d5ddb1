"""`source` gives current data in the user's own units, with no further arguments."""

from unittest import mock

import numpy as np
import pytest
import wgpu

import gpureduce as gr
from gpureduce import ops
from tests.support import counting, random_values

gfx = pytest.importorskip("pygfx")
fpl = pytest.importorskip("fastplotlib")
source = pytest.importorskip("gpureduce.pygfx").source


def assert_range(got, values, axis=None):
    np.testing.assert_array_equal(got, (values.min(axis), values.max(axis)))


def image_of(data):
    return gfx.Image(gfx.Geometry(grid=data), gfx.ImageBasicMaterial(clim=(0, 255)))


def draw(renderer, obj):
    camera = gfx.OrthographicCamera()
    camera.show_object(obj)
    renderer.render(obj, camera)
    return renderer.snapshot()


def tiled_image(data, tile, **options):
    limits = gfx.renderers.wgpu.get_shared().device.limits
    with mock.patch.dict(limits, {"max-texture-dimension-2d": tile}):
        return fpl.ImageGraphic(data, vmin=0, vmax=1, **options)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", ">u2"])
def test_a_texture_that_was_never_drawn_gives_its_own_numbers(rng, dtype):
    data = random_values(rng, np.dtype(dtype).newbyteorder("="), (37, 53)).astype(dtype)
    assert_range(gr.reduce(source(gfx.Texture(data, dim=2)), ops.minmax), data)


def test_int8_tells_its_two_lowest_values_apart():
    texture = gfx.Texture(np.full((5, 7), -127, np.int8), dim=2)
    reducer = gr.ReduceTexture(source(texture), ops.minmax)
    assert reducer.reduce_sync() == (-127, -127)
    texture.data[2, 3] = -128
    texture.update_full()
    assert reducer.reduce_sync() == (-128, -127)


def test_int8_with_no_local_data_is_exact_or_refused(renderer):
    def sent():
        usage = wgpu.TextureUsage.COPY_DST
        texture = gfx.Texture(size=(3, 2, 1), dim=2, format="r8snorm", usage=usage)
        texture.send_data((0, 0, 0), np.array([[5, -128, 7], [-127, 0, 9]], np.int8))
        return texture

    assert gr.reduce(source(sent()), ops.minmax) == (-128, 9)
    draw(renderer, image_of(drawn := sent()))
    with pytest.raises(gr.ReduceError, match="COPY_SRC"):
        gr.reduce(source(drawn), ops.minmax)


@pytest.mark.parametrize("dtype, colorspace", [("u1", "srgb"), ("u1", "tex-srgb"), ("i1", "srgb")])
def test_the_padding_of_rgb_is_not_data(rng, dtype, colorspace):
    data = random_values(rng, dtype, (5, 3, 3)) // 2
    rgb = source(gfx.Texture(data, dim=2, colorspace=colorspace))
    assert_range(gr.reduce(rgb, ops.minmax, source_component="rgb"), data, (0, 1))
    with pytest.raises(gr.ReduceError, match=r"choose from \('r', 'g', 'b'\)"):
        gr.reduce(rgb, ops.minmax, source_component="rgba")


def test_reducing_before_and_after_drawing_sees_each_change(renderer, rng):
    data = rng.integers(100, 200, (16, 24), np.uint8)
    image = image_of(data)
    reducer = gr.ReduceTexture(source(image), ops.minmax)
    assert_range(reducer.reduce_sync(), data)
    assert np.array_equal(draw(renderer, image), draw(renderer, image_of(data)))

    image.geometry.grid.set_data(data := data // 2)
    assert_range(reducer.reduce_sync(), data)
    data[3, 5] = 255
    image.geometry.grid.update_range((5, 3, 0), (1, 1, 1))
    draw(renderer, image)
    assert_range(reducer.reduce_sync(), data)
    image.geometry.grid = gfx.Texture(data := random_values(rng, "f4", (9, 9)), dim=2)
    assert_range(reducer.reduce_sync(), data)


def test_new_data_of_the_same_shape_builds_nothing():
    texture = gfx.Texture(np.zeros((8, 8), np.uint8), dim=2)
    reducer = gr.ReduceTexture(source(texture), ops.minmax)
    reducer.reduce_sync()
    with counting(reducer.device) as made:
        texture.set_data(np.full((8, 8), 9, np.uint8))
        assert reducer.reduce_sync() == (9, 9)
    assert not made


def test_what_the_user_sets_wins_and_a_plain_source_has_the_usual_defaults():
    texture = source(gfx.Texture(np.full((2, 2), 255, np.uint8), dim=2))
    assert gr.reduce(texture, ops.minmax, raw=False) == (1.0, 1.0)
    reducer = gr.ReduceTexture(texture, ops.minmax)
    assert reducer.reduce_sync() == (255, 255)
    assert reducer.raw
    reducer.source = texture()
    assert reducer.reduce_sync() == (1.0, 1.0)


def test_positions_give_a_bounding_box_and_can_still_be_drawn(renderer, rng):
    geometry = gfx.box_geometry(1, 2, 3)
    box = gr.ReduceBuffer(source(lambda: geometry.positions), ops.minmax)
    assert_range(box.reduce_sync(), geometry.positions.data, 0)
    assert_range(gr.reduce(source(geometry.indices), ops.minmax), geometry.indices.data, 0)
    assert draw(renderer, gfx.Mesh(geometry, gfx.MeshBasicMaterial(color="red")))[..., 0].any()

    geometry.positions.set_data(points := random_values(rng, "f4", (24, 3)))
    assert_range(box.reduce_sync(), points, 0)
    geometry.positions = gfx.Buffer(points := random_values(rng, "f4", (1001, 3)))
    assert_range(box.reduce_sync(), points, 0)
    assert_range(gr.reduce(source(geometry), ops.minmax, components=1), points)


@pytest.mark.parametrize("dtype, length", [("u4", 100), ("i2", 10), ("u1", 7)])
def test_buffers_keep_their_dtype_and_their_length(rng, dtype, length):
    data = random_values(rng, dtype, length) | 1
    buffer = gfx.Buffer(data)
    assert_range(gr.reduce(source(buffer), ops.minmax), data)
    buffer.set_data(data := data // 2 | 1)
    assert_range(gr.reduce(source(buffer), ops.minmax, source_offset=1), data[1:])


@pytest.mark.parametrize("format", ["3xf4", "float32x3"])
def test_a_buffer_of_bytes_is_read_by_its_format(rng, format):
    points = random_values(rng, "f4", (10, 3))
    buffer = gfx.Buffer(points.tobytes(), nitems=10, format=format)
    assert_range(gr.reduce(source(buffer), ops.minmax), points, 0)


def test_a_buffer_of_records_needs_a_dtype():
    records = source(gfx.Buffer(np.array([(1, 2), (3, 4)], "u4, u4")))
    with pytest.raises(gr.ReduceError, match="dtype must be one of"):
        gr.reduce(records, ops.minmax)
    assert gr.reduce(records, ops.minmax, dtype=np.uint32) == (1, 4)


def test_a_fastplotlib_image_follows_writes_and_new_shapes(rng):
    graphic = fpl.ImageGraphic(data := np.full((64, 64), 100, np.uint16))
    reducer = gr.ReduceTexture(source(graphic), ops.minmax)
    graphic.data[17, 33] = data[17, 33] = 60000
    assert_range(reducer.reduce_sync(), data)
    graphic.data = data = random_values(rng, "u1", (20, 30))
    assert_range(reducer.reduce_sync(), data)


@pytest.mark.parametrize("cpu_buffer", [True, False])
def test_the_tiles_of_a_large_image_are_one_image(rng, cpu_buffer):
    data = random_values(rng, "f4", (40, 70))
    graphic = tiled_image(data, 32, cpu_buffer=cpu_buffer)
    assert graphic.data.buffer.shape == (2, 3)
    assert gr.reduce(source(graphic), ops.argmax) == data.argmax()
    across_tiles = gr.reduce(source(graphic), ops.minmax, region=(30, 28, 37, 9))
    assert_range(across_tiles, data[28:37, 30:67])


def test_histograms_and_quantiles_are_in_the_same_units(rng):
    data = random_values(rng, "u1", (30, 50))
    image = source(tiled_image(data, 32))
    counts, edges = gr.Histogram(image, 10).reduce_sync()
    assert np.array_equal(counts, np.histogram(data, edges)[0])
    assert counts.sum() == data.size
    points = random_values(rng, "i2", (101, 2))
    median = gr.Quantiles(source(gfx.Buffer(points)), 0.5).reduce_sync()
    assert np.array_equal(median, np.median(points, 0))


def test_other_fastplotlib_graphics(rng):
    volume = random_values(rng, "f4", (4, 5, 6))
    assert_range(gr.reduce(source(fpl.ImageVolumeGraphic(volume)), ops.minmax), volume)
    line = fpl.LineGraphic(points := random_values(rng, "f4", (50, 3)))
    assert_range(gr.reduce(source(line), ops.minmax), points, 0)
    luma, chroma = rng.integers(16, 236, (8, 8), np.uint8), np.full((4, 4), 240, np.uint8)
    assert_range(gr.reduce(source(fpl.ImageYUVGraphic((luma, chroma, chroma))), ops.minmax), luma)


@pytest.mark.parametrize("wrong", [np.zeros(3), None, gfx.Group()])
def test_an_object_without_data_is_refused_at_once(wrong):
    with pytest.raises(TypeError, match="found no texture or buffer"):
        source(wrong)


def test_the_positions_of_instances_are_a_view_of_their_buffer(rng):
    mesh = gfx.InstancedMesh(gfx.box_geometry(), gfx.MeshBasicMaterial(), 20)
    # pygfx stores each matrix column by column.
    places = source(mesh.instance_buffer)["matrix"][:, 3, :3]
    box = gr.ReduceBuffer(places, ops.minmax, axis=0)
    for _ in range(2):
        positions = rng.standard_normal((20, 3)).astype("f4")
        for number, position in enumerate(positions):
            matrix = np.eye(4)
            matrix[:3, 3] = position
            mesh.set_matrix_at(number, matrix)
        assert_range(box.reduce_sync(), positions, 0)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[1::3, ::2],
        lambda a: a[None, ..., 1],
        lambda a: a.T[1:],
        lambda a: a.reshape(4, 5, 3).transpose(1, 0, 2),
    ],
)
def test_a_buffer_s_source_is_indexed_as_an_array_is(rng, view):
    points = random_values(rng, "f4", (20, 3))
    whole = source(gfx.Buffer(points))
    assert_range(gr.reduce(view(whole), ops.minmax, axis=-1), view(points), -1)
    with pytest.raises(TypeError, match="not iterable"):
        list(whole)


def test_axes_run_across_the_tiles_of_a_large_image(rng):
    data = random_values(rng, "f4", (40, 70))
    image = source(tiled_image(data, 32))
    for axis in 0, 1:
        assert_range(gr.reduce(image, ops.minmax, axis=axis), data, axis)
    across_tiles = gr.reduce(image, ops.argmax, axis=1, region=(30, 28, 37, 9))
    np.testing.assert_array_equal(across_tiles, data[28:37, 30:67].argmax(1))


def test_labels_weights_and_the_members_of_a_zip_are_in_their_own_units_too(rng):
    data, labels, weights = rng.integers(1, 4, (3, 9, 11), np.uint8)
    a, b, c = (source(gfx.Texture(each, dim=2)) for each in (data, labels, weights))
    sums = gr.reduce(gr.zip(a, c), ops.sum, transform=lambda a, c: a * c, by=b, groups=4, weights=c)
    np.testing.assert_array_equal(sums, np.bincount(labels.ravel(), (data * weights**2).ravel()))


def test_asarray_says_how_to_read_a_source():
    values = np.arange(6, dtype="f4").reshape(2, 3)
    buffer = gfx.Buffer(values)
    with pytest.raises(gr.ReduceError, match=r"on the GPU already.*write source\[\.\.\.\]\(\)"):
        gr.asarray(source(buffer))
    assert source(buffer)[...]().shape == (2, 3)
    given = source(buffer)
    with pytest.raises(gr.ReduceError, match=r"gr\.Map\(source\)\.reduce_sync\(\) copies"):
        np.asarray(given)
    np.testing.assert_array_equal(gr.Map(given).reduce_sync(), values)
    with pytest.raises(gr.ReduceError, match=r"source\[\.\.\.\]\(\)"):
        gr.Map([0], lambda i: given[i, 0])
    with pytest.raises(gr.ReduceError, match=r"gpureduce\.pygfx\.source\(resource\)"):
        gr.asarray(buffer)
