"""Formats, dimensions and parts of textures."""

import numpy as np
import pytest
import wgpu

import gpureduce as gr
from gpureduce import ops
from tests.support import (
    assert_reduced,
    is_opengl,
    make_layers,
    make_texture,
    need_features,
    not_on_opengl,
    not_under_wine,
    random_values,
    write_texture,
)

PLAIN_FORMATS = [
    name
    for name in wgpu.TextureFormat
    if name.startswith(("r8", "r16", "r32", "rg8", "rg16", "rg32", "rgba")) and "srgb" not in name
]
WHERE = ops.fuse(total=ops.sum, peak=ops.argmax)


def check_where(got, values):
    assert_reduced("sum", got.total, values)
    assert_reduced("argmax", got.peak, values)


def refused_on_opengl(texture, **properties):
    if not is_opengl(gr.default_device()):
        return False
    with pytest.raises(gr.ReduceError, match="OpenGL"):
        gr.reduce(texture, WHERE, **properties)
    return True


@pytest.mark.parametrize("format", PLAIN_FORMATS)
def test_every_channel_of_every_plain_format(device, rng, format):
    channels = format.rstrip("abcdefghijklmnopqrstuvwxyz").rstrip("0123456789")
    bits = int("".join(filter(str.isdigit, format)))
    if bits == 16 and "norm" in format:
        need_features(device, "texture-format16bit-norm")
    kind = "f" if "float" in format else "i" if format.endswith(("sint", "snorm")) else "u"
    stored = random_values(rng, f"{kind}{bits // 8}", (13, 21, len(channels)))
    texture, values = make_texture(device, stored, format), stored
    if "norm" in format:
        stored = np.maximum(stored, -np.iinfo(stored.dtype).max if kind == "i" else 0)
        values = stored / np.iinfo(stored.dtype).max
    for number, channel in enumerate(channels):
        got = gr.reduce(texture, ops.minmax, source_component=channel)
        want = values[..., number].min(), values[..., number].max()
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-6 * ("norm" in format))
    if "norm" in format:
        assert gr.reduce(texture, ops.sum, raw=True) == stored[..., 0].sum()


@pytest.mark.directx
def test_bgra_arrives_as_rgba(device):
    texture = make_texture(device, np.array([[[10, 20, 30, 40]]], "uint8"), "bgra8unorm")
    got = gr.reduce(texture, ops.max, source_component="rgba", raw=True)
    assert got.tolist() == [30, 20, 10, 40]


@pytest.mark.parametrize("format", ["rgba8unorm-srgb", "bgra8unorm-srgb"])
@pytest.mark.directx
def test_srgb_is_decoded_unless_raw(device, format):
    codes = np.arange(256, dtype="uint8")
    texture = make_texture(device, np.tile(codes[None, :, None], 4), format)
    each_texel = {"block_size": (1, 1), "force_workgroup_size": (1, 1), "source_component": "rgba"}
    reducer = gr.ReduceTextureToBuffer(texture, ops.max, **each_texel)
    level = codes / 255
    linear = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    np.testing.assert_allclose(
        reducer.reduce_sync()[0], np.c_[linear, linear, linear, level], atol=4e-3
    )
    reducer.raw = True
    assert (reducer.reduce_sync()[0] == codes[:, None]).all()


@pytest.mark.parametrize(
    ("format", "word", "properties", "want"),
    [
        ("rgb10a2uint", 5 | 600 << 10 | 1023 << 20 | 2 << 30, {}, [5, 600, 1023, 2]),
        ("rgb10a2unorm", 5 | 600 << 10 | 1023 << 20 | 2 << 30, {"raw": True}, [5, 600, 1023, 2]),
        ("rg11b10ufloat", 15 << 6 | (16 << 6) << 11 | (14 << 5) << 22, {}, [1, 2, 0.5]),
        ("rgb9e5ufloat", 1 | 2 << 9 | 300 << 18 | 24 << 27, {}, [1, 2, 300]),
    ],
)
@pytest.mark.directx
def test_packed_formats(device, format, word, properties, want):
    if format == "rgb9e5ufloat":
        not_under_wine("making such a texture breaks the device")
    texture = make_texture(device, np.full((3, 3), word, "uint32"), format)
    got = gr.reduce(texture, ops.max, source_component="rgba"[: len(want)], **properties)
    assert got.tolist() == want


def test_compressed_formats(device):
    need_features(device, "texture-compression-bc")
    texture = device.create_texture(
        size=(8, 4, 1), format="bc4-r-unorm", usage="TEXTURE_BINDING|COPY_DST"
    )
    # Each block's texels all take its first end point.
    blocks = bytes([200, 0, 0, 0, 0, 0, 0, 0, 50, 0, 0, 0, 0, 0, 0, 0])
    device.queue.write_texture({"texture": texture}, blocks, {"bytes_per_row": 16}, texture.size)
    if "SwiftShader" in device.adapter.summary:
        with pytest.raises(gr.ReduceError, match="SwiftShader misreads"):
            gr.reduce(texture, ops.sum)
    else:
        assert gr.reduce(texture, ops.sum, raw=True) == 16 * 250


def draw(device, texture, fragment="", depth="1.0"):
    """Covers the texture with one triangle. The expressions may use `at`, a sample's position."""
    is_depth = "depth" in texture.format or "stencil" in texture.format
    output = "@builtin(frag_depth) f32" if is_depth else "@location(0) vec4f"
    module = device.create_shader_module(
        code=f"""
        @vertex fn corner(@builtin(vertex_index) n: u32) -> @builtin(position) vec4f {{
            return vec4f(f32(n & 1u) * 4.0 - 1.0, f32(n >> 1u) * 4.0 - 1.0, 0.0, 1.0);
        }}
        @fragment
        fn shade(@builtin(position) at: vec4f, @builtin(sample_index) sample: u32) -> {output} {{
            return {depth if is_depth else fragment};
        }}"""
    )
    view, clear = texture.create_view(), {"load_op": "clear", "store_op": "store"}
    attachment = {
        "view": view,
        "depth_clear_value": 1,
        **{f"depth_{k}": v for k, v in clear.items()},
    }
    if "stencil" in texture.format:
        attachment |= {"stencil_clear_value": 7, **{f"stencil_{k}": v for k, v in clear.items()}}
    state = {"format": texture.format, "depth_write_enabled": True, "depth_compare": "always"}
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module},
        fragment={"module": module, "targets": [] if is_depth else [{"format": texture.format}]},
        depth_stencil=state if is_depth else None,
        multisample={"count": texture.sample_count},
    )
    encoder = device.create_command_encoder()
    render_pass = encoder.begin_render_pass(
        color_attachments=[] if is_depth else [{"view": view, **clear}],
        depth_stencil_attachment=attachment if is_depth else None,
    )
    render_pass.set_pipeline(pipeline)
    render_pass.draw(3)
    render_pass.end()
    device.queue.submit([encoder.finish()])
    return texture


def target(device, format, samples=1):
    usage = "TEXTURE_BINDING|RENDER_ATTACHMENT"
    return device.create_texture(size=(7, 5, 1), format=format, usage=usage, sample_count=samples)


@pytest.mark.parametrize(
    "format",
    [
        "depth32float",
        "depth16unorm",
        "depth24plus",
        "depth24plus-stencil8",
        "depth32float-stencil8",
    ],
)
@pytest.mark.directx
def test_depth_and_stencil_of_a_rendered_frame(device, format):
    if format == "depth32float-stencil8":
        need_features(device, format)
    texture = draw(
        device, target(device, format), depth="select(1.0, 0.25, at.x >= 6.0 && at.y >= 4.0)"
    )
    np.testing.assert_allclose(gr.reduce(texture, ops.minmax), (0.25, 1), atol=2e-5)
    if "stencil" in format and not refused_on_opengl(texture, aspect="stencil"):
        assert gr.reduce(texture, ops.sum, aspect="stencil") == 7 * 35


@pytest.mark.directx
def test_every_sample_of_a_multisampled_texture(device):
    fragment = "vec4f(floor(at.x) + 10.0 * f32(sample))"
    texture = draw(device, target(device, "rgba16float", 4), fragment)
    if refused_on_opengl(texture):
        return
    samples = np.broadcast_to(np.arange(7.0)[:, None] + 10 * np.arange(4), (5, 7, 4))
    check_where(gr.reduce(texture, WHERE), samples)
    check_where(gr.reduce(texture, WHERE, region=(2, 1, 3, 2)), samples[1:3, 2:5])
    tiles = gr.ReduceTextureToBuffer(
        texture, ops.sum, block_size=(2, 5), force_workgroup_size=(2, 1)
    )
    assert tiles.tile_size == (4, 5)
    assert tiles.reduce_sync().tolist() == [[samples[:, :4].sum(), samples[:, 4:].sum()]]


def test_multisampled_depth(device):
    texture = draw(device, target(device, "depth32float", 4), depth="0.125 * f32(sample + 1u)")
    if not refused_on_opengl(texture):
        assert gr.reduce(texture, ops.minmax) == (0.125, 0.5)


@pytest.mark.parametrize(
    ("dimension", "shape"),
    [("1d", (1, 1, 777)), ("2d", (3, 40, 150)), ("2d", (6, 16, 16)), ("3d", (5, 40, 150))],
    ids=["1d", "array", "cube", "3d"],
)
@pytest.mark.directx
def test_dimensions_and_layers(device, rng, dimension, shape):
    values = random_values(rng, "float32", (*shape, 1))
    texture = make_layers(device, values, dimension=dimension)
    if shape[0] in (1, 6) and refused_on_opengl(texture):
        return
    reducer = gr.ReduceTexture(texture, WHERE)
    check_where(reducer.reduce_sync(), values)
    for layer in 0, shape[0] - 1:
        reducer.layer = layer
        check_where(reducer.reduce_sync(), values[layer])


@pytest.mark.parametrize("dimension", ["2d", "3d"])
@pytest.mark.directx
def test_mip_levels(device, rng, dimension):
    shapes = (
        [(5, 22, 37), (2, 11, 18), (1, 5, 9)]
        if dimension == "3d"
        else [(1, 22, 37), (1, 11, 18), (1, 5, 9)]
    )
    levels = [random_values(rng, "float32", (*shape, 1)) for shape in shapes]
    texture = make_layers(device, levels[0], dimension=dimension, mip_level_count=3)
    for level, values in enumerate(levels):
        write_texture(device, texture, values, level)
    for level, values in enumerate(levels):
        check_where(gr.reduce(texture, WHERE, mip_level=level), values)


@pytest.mark.directx
def test_regions(device, rng):
    values = random_values(rng, "float32", (150, 301))
    reducer = gr.ReduceTexture(make_texture(device, values), WHERE)
    for x, y, width, height in [
        (0, 0, 1, 1),
        (300, 149, 1, 1),
        (1, 1, 299, 148),
        (33, 7, 256, 128),
    ]:
        reducer.region = x, y, width, height
        check_where(reducer.reduce_sync(), values[y : y + height, x : x + width])


@pytest.mark.directx
def test_a_list_is_one_source(device, rng):
    arrays = [random_values(rng, "float32", shape) for shape in [(5, 9), (200, 130), (1, 1)]]
    got = gr.reduce([make_texture(device, array) for array in arrays], WHERE)
    check_where(got, np.concatenate([array.ravel() for array in arrays]))


def test_rows_of_textures_are_one_image(device, rng):
    values = random_values(rng, "float32", (90, 200))
    rows = [
        [make_texture(device, tile) for tile in np.hsplit(band, [64, 128])]
        for band in np.vsplit(values, [64])
    ]
    reducer = gr.ReduceTexture(rows, WHERE)
    for x, y, width, height in [(0, 0, 200, 90), (60, 60, 100, 10), (130, 70, 5, 5)]:
        reducer.region = x, y, width, height
        check_where(reducer.reduce_sync(), values[y : y + height, x : x + width])


@pytest.mark.parametrize("component", ["rgb", "rgba"])
def test_a_result_for_each_channel(device, rng, component):
    values = random_values(rng, "float16", (70, 150, 4))
    values[3, 4, 1] = np.nan
    got = gr.reduce(
        make_texture(device, values), ops.minmax, source_component=component, skip="nan"
    )
    assert got.min.tolist() == np.nanmin(values, (0, 1))[: len(component)].tolist()
    assert got.max.tolist() == np.nanmax(values, (0, 1))[: len(component)].tolist()


@pytest.mark.parametrize(
    ("component", "weights"),
    [("luminance", [0.2126, 0.7152, 0.0722, 0]), ("x.r - texel.a", [1, 0, 0, -1])],
)
def test_components_computed_from_the_texel(device, rng, component, weights):
    values = rng.random((20, 30, 4), "float32")
    got = gr.reduce(make_texture(device, values), ops.sum, source_component=component)
    assert got == pytest.approx((values @ weights).sum(), abs=1e-3)


def test_the_widest_and_the_tallest_texture(device, rng):
    longest = device.limits["max-texture-dimension-2d"]
    for shape in (3, longest), (longest, 3):
        values = random_values(rng, "float32", shape)
        values[-1, -1] = 1e6
        check_where(gr.reduce(make_texture(device, values), WHERE), values)


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.directx
def test_one_value_for_each_tile(device, rng, layers):
    values = random_values(rng, "int32", (layers, 23, 50, 1))
    texture = make_layers(device, values)
    reducer = gr.ReduceTextureToBuffer(
        texture, ops.minmax, block_size=(3, 1), force_workgroup_size=(5, 7)
    )
    assert reducer.tile_size == (15, 7)
    for ufunc, got in zip((np.minimum, np.maximum), reducer.reduce_sync(), strict=True):
        want = ufunc.reduceat(
            ufunc.reduceat(values[..., 0], range(0, 23, 7), 1), range(0, 50, 15), 2
        )
        np.testing.assert_array_equal(got, want if layers > 1 else want[0], strict=True)


def test_default_tiles_cover_the_texture(device):
    reducer = gr.ReduceTextureToBuffer(
        make_texture(device, np.ones((200, 300), "float32")), ops.sum
    )
    (width, height), tiles = reducer.tile_size, reducer.reduce_sync()
    assert tiles.shape == (-(-200 // height), -(-300 // width))
    assert (tiles[0, 0], tiles.sum()) == (width * height, 60_000)


@pytest.mark.directx
def test_a_stencil_texture(device):
    not_on_opengl(device, "stencil textures cannot be written")
    not_under_wine("a stencil that was written, not drawn, reads as zeros in any shader")
    texture = make_texture(device, np.array([[1, 200, 3]], "uint8"), "stencil8")
    assert gr.reduce(texture, ops.sum) == 204
