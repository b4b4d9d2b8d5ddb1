"""Textures as sources."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import wgpu

from gpureduce._checks import boolean, integer, integers, one_of
from gpureduce._errors import ArgumentError, DeviceError
from gpureduce._reactive import Interpreted, reactive
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.gpu._device import backend_of, is_opengl
from gpureduce.gpu._formats import Aspect, TexelFormat, is_compressed, texel_bytes, texel_format
from gpureduce.ops._elements import stored_code, value_code, widened
from gpureduce.ops._expressions import Expression, WgslExpression
from gpureduce.reducers._properties import expression, prop, source_prop
from gpureduce.reducers._selection import Selecting
from gpureduce.reducers._sourced import resources_in
from gpureduce.reducers._texture_parts import Part, Region, mip_size, parts_of
from gpureduce.reducers._tiling import Reading, Tiling, Window, ceil_div, channel_code

# The channels that each named component needs.
_NAMED = {name: name for name in ("r", "g", "b", "a", "rgb", "rgba")} | {"luminance": "rgb"}
_LUMINANCE = WgslExpression("gpureduce::load::luminance::luminance(vec3f(x.rgb))", "luminance")


def _component(value: Any, name: str) -> Interpreted:
    if isinstance(value, str) and value in _NAMED:
        return Interpreted(value, value)
    if isinstance(value, str) and (value.isidentifier() or not value):
        raise ArgumentError(
            f"{name} must be one of {tuple(_NAMED)}, a function of the texel or a WGSL expression "
            f"in x, not {value!r}"
        )
    return expression(value, name)


def _aspect(value: Any, name: str) -> Interpreted:
    """wgpu's own spellings work too."""
    spelling = one_of("depth", "stencil", "depth-only", "stencil-only", "all")(value, name)
    return Interpreted(spelling, None if spelling == "all" else spelling.removesuffix("-only"))


def _view_dimension(texture: wgpu.GPUTexture) -> str:
    # Cubes cannot be loaded from, so they are arrays too.
    return "2d-array" if texture.dimension == "2d" and texture.size[2] > 1 else texture.dimension


def _check_readable(texture: wgpu.GPUTexture, texels: TexelFormat, device: wgpu.GPUDevice) -> None:
    width, height, layers = texture.size
    if texture.sample_count > 1 and layers > 1:
        raise ArgumentError("multisampled array textures cannot be read; resolve the layers first")
    if is_compressed(texture.format) and "SwiftShader" in device.adapter.info["device"]:
        raise DeviceError("SwiftShader misreads compressed textures; use another Vulkan driver")
    if not is_opengl(device):
        return
    unreadable = {
        "a 1D texture": texture.dimension == "1d",
        "a multisampled texture": texture.sample_count > 1,
        "a texture shaped like a cube": _view_dimension(texture) == "2d-array"
        and width == height
        and layers % 6 == 0,
        "the stencil of a depth-stencil texture": texels.view_aspect == "stencil-only",
    }
    for what, applies in unreadable.items():
        if applies:
            raise DeviceError(f"OpenGL reads {what} as zeros; install a Vulkan driver")


def _texel_code(texture: wgpu.GPUTexture, texels: TexelFormat, raw: bool) -> Code:
    dimension = _view_dimension(texture)
    code = constants(SAMPLES=texture.sample_count) | flags(
        TEXTURE_1D=dimension == "1d",
        TEXTURE_3D=dimension == "3d",
        TEXTURE_ARRAY=dimension == "2d-array",
        TEXTURE_MULTISAMPLED=texture.sample_count > 1,
        SAMPLED_UINT=texels.sampled == "u32",
        SAMPLED_SINT=texels.sampled == "i32",
    )
    if raw and texels.normalised:
        code |= flags(f"RAW_{texels.normalised.upper()}", RAW_SRGB=texels.srgb)
        code |= constants(COLOUR_STEPS=texels.colour_steps, ALPHA_STEPS=texels.alpha_steps)
    return code


def _texture_reading(
    texture: wgpu.GPUTexture,
    texels: TexelFormat,
    component: str | Expression,
    raw: bool,
    formats: set[str],
    device: wgpu.GPUDevice,
) -> Reading:
    """`formats` are those of all the textures that one shader must read."""
    code = _texel_code(texture, texels, raw)
    stored = texels.element(raw)
    if isinstance(component, str) and not set(_NAMED[component]) <= set(texels.channels):
        raise ArgumentError(
            f"source_component={component!r} needs a channel that the source lacks; "
            f"choose from {tuple(texels.channels)}"
        )
    component = _LUMINANCE if component == "luminance" else component
    can_gather = (
        texture.dimension == "2d"
        and texture.sample_count == 1
        and not is_opengl(device)
        # Texels this wide have the least to gain from a gather.
        and not formats & {"rg32float", "rgba32float"}
        # Depth is bound as a colour texture. Gathering from that is only known to work on Vulkan.
        and (texels.is_colour or backend_of(device) == "Vulkan")
    )
    channels, fetches_quads = 1, False
    if isinstance(component, str):
        channels = len(component)
        code |= constants(FIRST_CHANNEL="rgba".index(component[0]))
        fetches_quads = channels == 1 and can_gather
    else:
        applied = component.apply(
            "component", stored, 4, value_code(widened(stored), device), device
        )
        code, stored = code | flags("COMPONENT_FUNCTION") | applied.code, applied.result
    code |= stored_code(widened(stored), device) | channel_code(channels)
    flushes = any("32float" in format for format in formats)
    return Reading("texture", code, stored, channels, 1, fetches_quads, can_gather, flushes)


@attrs.frozen
class TextureReader:
    reading: Reading
    parts: tuple[Part, ...]
    mip_level: int
    aspect: Aspect | None

    @property
    def count(self) -> int:
        return sum(part.count for part in self.parts)

    def code(self, tiling: Tiling) -> Code:
        row = ceil_div(tiling.tile[0], 2)
        width, height = tiling.patch or (row, 1)
        patches = constants(PATCH_WIDTH=width, PATCH_HEIGHT=height, PATCHES_PER_ROW=row // width)
        return self.reading.code | patches | mounted("source", "load/texture.wesl")

    def fitted(self, tiling: Tiling) -> Tiling:
        if not tiling.in_order:
            return tiling
        if any(part.count and part.row_pitch != part.size[0] for part in self.parts):
            raise ArgumentError(
                "an operator with commutative=False cannot read textures that lie side by side; "
                "pass a flat list, which is read one texture after another"
            )
        # Whole rows, or pieces of one row, follow each other in row-major order.
        width = min(max(max(part.size[0] for part in self.parts), 1), tiling.capacity)
        return attrs.evolve(tiling, tile=(width, tiling.capacity // width))

    def windows(self, tiling: Tiling) -> list[Window]:
        return [self._window(part, tiling) for part in self.parts]

    def _window(self, part: Part, tiling: Tiling) -> Window:
        texture, (width, height), (tile_width, tile_height) = part.texture, part.size, tiling.tile
        texels = texel_format(texture.format, self.aspect)
        view = texture.create_view(
            format=texels.view_format,
            aspect=texels.view_aspect,
            dimension=_view_dimension(texture),
            base_mip_level=self.mip_level,
            mip_level_count=1,
        )
        mip_width, mip_height, _ = mip_size(texture, self.mip_level)
        # An odd side leaves part of some quads outside, and then the capacity exceeds the area.
        exact = tile_width * tile_height == tiling.capacity
        window = {
            "origin": part.origin,
            "size": part.size,
            "tile_size": tiling.tile,
            "whole_tiles": (width // tile_width, height // tile_height) if exact else (0, 0),
            "texel_step": (1 / mip_width, 1 / mip_height),
            "first_layer": part.first_layer,
            "first_index": part.first_index,
            "row_pitch": part.row_pitch,
            "layer_pitch": part.layer_pitch,
        }
        tiles = max(ceil_div(width, tile_width), 1), max(ceil_div(height, tile_height), 1)
        return Window({"source_window": window, "source_texture": view}, (*tiles, part.layers))


@reactive
class ReadsTextures(Selecting):
    """The properties that say what to read of a texture."""

    source_component: str | Callable[[Any], Any] = prop(_component, "r")
    region: Region | None = prop(integers("x, y, width, height", 0))
    mip_level: int = prop(integer(0), 0)
    layer: int | None = source_prop(integer(0))
    aspect: str | None = prop(_aspect)
    raw: bool = source_prop(boolean, False)

    def _texture_reader(self, source: Any) -> TextureReader:
        device, textures = self.device, resources_in(source)
        component, aspect = self._meaning("source_component"), self._meaning("aspect")
        formats, readings = {texture.format for texture in textures}, set()
        for texture in textures:
            texels = texel_format(texture.format, aspect)
            if channels := self._source_facts.get("channels"):
                texels = attrs.evolve(texels, channels=channels)
            _check_readable(texture, texels, device)
            readings.add(_texture_reading(texture, texels, component, self.raw, formats, device))
        if len(readings) > 1:
            raise ArgumentError(
                "the textures of a list must be alike in format, dimension and sample count, and "
                "all have one layer or all have several; reduce the others on their own"
            )
        parts = parts_of(source, self.region, self.mip_level, self.layer)
        widest = max(map(texel_bytes, formats))
        reading = attrs.evolve(readings.pop(), texel_bytes=widest)
        return TextureReader(reading, tuple(parts), self.mip_level, aspect)
