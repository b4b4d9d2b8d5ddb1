"""Results as the texels of a texture."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape, ceil_div
from gpureduce._errors import ArgumentError, DeviceError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, flags, generated
from gpureduce.gpu._conversions import converted, loaded
from gpureduce.gpu._device import is_opengl
from gpureduce.gpu._formats import texel_format
from gpureduce.gpu._guards import check_device, check_usage, describe
from gpureduce.ops._elements import DTYPES
from gpureduce.outputs._kept import Kept
from gpureduce.runtime._array import Array
from gpureduce.runtime._proxies import Proxy, TextureView
from gpureduce.runtime._recording import Kernel, Recording, check_bindable
from gpureduce.runtime._view import View

# The formats that shaders can write with no optional feature.
_STORAGE_FORMATS = (
    *(
        f"{channels}32{kind}"
        for channels in ("r", "rg", "rgba")
        for kind in ("float", "uint", "sint")
    ),
    *(f"rgba16{kind}" for kind in ("float", "uint", "sint")),
    *(f"rgba8{kind}" for kind in ("unorm", "snorm", "uint", "sint")),
)
_USAGE = "STORAGE_BINDING|TEXTURE_BINDING|COPY_SRC|COPY_DST"
_WORKGROUP = 16, 8, 1

# For each channel of a texel: the byte offset of its number within a result, and its type.
Channels = tuple[tuple[int, DType], ...]


def check_out(value: Any, name: str) -> Any:
    """Checks the property `out`. A function, such as a pygfx source, is checked when called."""
    if isinstance(value, wgpu.GPUTexture):
        check_usage(value, "STORAGE_BINDING")
    elif isinstance(value, Array) and not value._work:
        check_usage(value.buffer, "STORAGE")
    elif not callable(value) and (not isinstance(value, str) or value not in _STORAGE_FORMATS):
        raise ArgumentError(
            f"{name} must be a gr.Array over a buffer of yours, a gpureduce.pygfx.source(), a "
            "wgpu.GPUTexture, or a format that shaders can write "
            f"({', '.join(_STORAGE_FORMATS)}), not {reprlib.repr(value)}"
            + "; to fill a host array, write out[...] = work.reduce_sync()"
            * isinstance(value, np.ndarray)
        )
    return value


def texels_of(view: View, rank: int) -> Channels:
    """The channels of one texel, if the first `rank` axes of a result are a texture's."""
    first = attrs.evolve(view, shape=view.shape[rank:], strides=view.strides[rank:], offset=0)

    def numbers(part: Any) -> list[tuple[int, DType]]:
        if part.shape:
            return [n for k in range(min(part.shape[0], 5)) for n in numbers(part.take((k,)))]
        if part.dtype.names:
            return [n for name in part.dtype.names for n in numbers(part.field(name))]
        return [(part.offset, part.dtype)]

    return tuple(numbers(first))


def format_for(channels: Channels) -> str | None:
    """A 32-bit format that holds these channels, or None if there are more than four."""
    kinds = {dtype.kind for _, dtype in channels}
    kind = "uint" if kinds == {"u"} else "sint" if kinds <= {"i", "u"} else "float"
    return (
        None if len(channels) > 4 else f"{('r', 'rg', 'rgba', 'rgba')[len(channels) - 1]}32{kind}"
    )


@attrs.frozen
class _Spare(Proxy):
    """A placeholder texture, for the binding of a mip level that does not exist."""

    format: str
    number: int

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUTextureView:
        return device.create_texture(size=(1, 1, 1), format=self.format, usage=_USAGE).create_view()


@attrs.frozen
class OutputTexture:
    """The texture that `out` names, checked against the result that it will hold."""

    texture: wgpu.GPUTexture
    channels: Channels
    rank: int

    @classmethod
    def of(
        cls,
        device: wgpu.GPUDevice,
        out: wgpu.GPUTexture | str,
        view: View,
        rank: int,
        kept: Kept,
        levels: int = 1,
    ) -> OutputTexture:
        """The first `rank` axes of the result are the texture's. The others make a texel."""
        rank = 3 if rank == 4 == len(view.shape) else rank
        shape, channels = view.shape[:rank], texels_of(view, rank)
        if len(shape) > 3 or len(channels) > 4 or 0 in shape:
            raise ArgumentError(
                "out needs a result with up to three axes, none empty, and up to four channels or "
                f"fields; this one is {view.dtype} with the shape {view.shape}"
            )
        check_bindable(device, view.span, "a result for a texture", "reduce it in parts")
        size = (1, 1, 1, *shape)[-3:][::-1]
        if isinstance(out, str):
            dimension = "3d" if len(shape) == 3 else "2d"
            if max(size) > (most := device.limits[f"max-texture-dimension-{dimension}"]):
                raise ArgumentError(
                    f"a result of the shape {shape} fits no texture: their sides are at most "
                    f"{most:,}"
                )
            options = {
                "size": size,
                # OpenGL cannot write two channels. Four of them are sampled alike.
                "format": out.replace("rg32", "rgba32") if is_opengl(device) else out,
                "dimension": dimension,
                "mip_level_count": levels,
            }
            out = kept.get(
                "texture", options, lambda: device.create_texture(usage=_USAGE, **options)
            )
        else:
            kept.drop("texture")
        _check_fit(device, out, size, levels, channels)
        return cls(out, channels, rank)

    @property
    def _dimension(self) -> str:
        is_array = self.texture.dimension == "2d" and self.texture.size[2] > 1
        return "2d-array" if is_array else str(self.texture.dimension)

    def code(self, bindings: int = 1, *, words: str = "slots::fold_results") -> ShaderParts:
        """The package `texels`, whose `store(binding, place, byte)` writes the result at a byte.

        Bytes count within `words`, a variable of a module in kernels/outputs.
        """
        return _texel_code(self.texture.format, self._dimension, self.channels, bindings, words)

    def views(self, levels: Sequence[int], bindings: int = 1) -> dict[str, Proxy]:
        format = self.texture.format
        views: list[Proxy] = [TextureView(self.texture, self._dimension, n, format) for n in levels]
        views += [_Spare(format, number) for number in range(len(views), bindings)]
        return {f"level_{number}": view for number, view in enumerate(views)}

    def fill(self, recording: Recording, view: View, level: int = 0) -> None:
        """Fills a mip level from a result of the same size."""
        shape, strides = (
            (0, 0, 0, *each[: self.rank])[:-4:-1] for each in (view.shape, view.strides)
        )
        size = [max(length, 1) for length in shape]
        job = {"size": size, "first_byte": view.offset, "strides": strides}
        x, y, z = map(ceil_div, size, _WORKGROUP)
        resources = {"texture_job": job, "fold_results": view.buffer, **self.views([level])}
        recording.dispatch(Kernel("outputs/texture.wesl", self.code()), resources, (x, y, z))


def _check_fit(
    device: wgpu.GPUDevice, texture: wgpu.GPUTexture, size: Shape, levels: int, channels: Channels
) -> None:
    check_device(texture, device)
    if tuple(texture.size) != size or texture.mip_level_count < levels:
        mips = f" and {levels} mip levels" * (levels > 1)
        raise ArgumentError(
            f"out needs the size {size}{mips}, but {describe(texture)} has {tuple(texture.size)} "
            f"and {texture.mip_level_count}"
        )
    if is_opengl(device) and texture.dimension == "3d" and size[2] > 1:
        raise DeviceError(
            "OpenGL writes only the first layer of a 3D texture; give out a 2D array texture of "
            f"the size {size}, or install a Vulkan driver"
        )
    texels = texel_format(texture.format, None)
    holds_floats = any(dtype.kind not in "biu" for _, dtype in channels)
    if len(texels.channels) < len(channels) or (holds_floats and texels.sampled != "f32"):
        raise ArgumentError(
            f"out needs a format with {len(channels)} or more "
            f"channels{' of floats' * holds_floats}, "
            f"such as {format_for(channels)}, not {texture.format}"
        )


def _texel_code(
    format: str, dimension: str, channels: Channels, bindings: int, words: str
) -> ShaderParts:
    texels = texel_format(format, None)
    sampled = texels.sampled
    # An integer that does not fit the format is clamped.
    stored = DTYPES["f32"] if sampled == "f32" else texels.element(raw=False)
    lines = [f"import gpureduce::outputs::{words} as words;"]
    for number, (byte, dtype) in enumerate(channels):
        channel = converted(loaded(dtype, "words", f"result + {byte}u"), dtype, stored, clamps=True)
        lines.append(f"fn channel_{number}(result: u32) -> {sampled} {{ return {channel}; }}")
    texel = [f"channel_{number}(result)" for number in range(len(channels))]
    texel += ["0", "0", "0", "1"][len(channels) :]
    place = {"1d": "at.x", "2d": "at.xy", "2d-array": "at.xy, at.z", "3d": "at"}[dimension]
    type = f"texture_storage_{dimension.replace('-', '_')}<{format}, write>"
    lines += [f"var level_{number}: {type};" for number in range(bindings)]
    lines += [
        "fn store(level: u32, at: vec3u, result: u32) {",
        f"let texel = vec4<{sampled}>({', '.join(texel)});",
        *(
            f"if level == {n}u {{ textureStore(level_{n}, {place}, texel); }}"
            for n in range(bindings)
        ),
        "}",
    ]
    return generated("texels", "\n".join(lines)) | flags("STORES_TEXELS")
