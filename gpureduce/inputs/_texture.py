"""Textures as inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import INDEX_RANGE, Box, Shape, box_shape
from gpureduce._errors import ArgumentError, DeviceError
from gpureduce._memo import memoised
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted, renamed
from gpureduce.gpu._device import backend_of, is_opengl
from gpureduce.gpu._formats import Aspect, TexelFormat, is_compressed, texel_bytes, texel_format
from gpureduce.inputs._input import Chunk, Input, Placement, Signature, channel_code
from gpureduce.inputs._texture_parts import Region, TexturePart, mip_size, parts_of, textures_in
from gpureduce.ops._elements import held_type, value_code, widened
from gpureduce.ops._expressions import UserExpression, WgslExpression
from gpureduce.runtime._proxies import TextureView

# The channels that each named component needs.
NAMED_COMPONENTS = {name: name for name in ("r", "g", "b", "a", "rgb", "rgba")} | {
    "luminance": "rgb"
}
_LUMINANCE = WgslExpression("gpureduce::inputs::luminance::luminance(vec3f(x.rgb))", "luminance")


def _needed(component: str) -> str:
    """The channels that a component reads. `gr.vectors` may also ask for "rg"."""
    return NAMED_COMPONENTS.get(component, component)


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


def _texel_code(
    device: wgpu.GPUDevice, texels: TexelFormat, dimension: str, samples: int, raw: bool
) -> ShaderParts:
    code = constants(SAMPLES=samples) | flags(
        TEXTURE_1D=dimension == "1d",
        TEXTURE_3D=dimension == "3d",
        TEXTURE_ARRAY=dimension == "2d-array",
        TEXTURE_MULTISAMPLED=samples > 1,
        SAMPLED_UINT=texels.sampled == "u32",
        SAMPLED_SINT=texels.sampled == "i32",
        # wgpu 0.33 leaves a stencil in the channel where DirectX 12 puts it.
        STENCIL_IN_GREEN=texels.view_format == "stencil8" and backend_of(device) == "D3D12",
    )
    if raw and texels.normalised:
        code |= flags(f"RAW_{texels.normalised.upper()}", RAW_SRGB=texels.srgb)
        code |= constants(COLOUR_STEPS=texels.colour_steps, ALPHA_STEPS=texels.alpha_steps)
    return code


def _steps_of(texels: TexelFormat, raw: bool) -> tuple[int, bool] | None:
    """The stored integer that stands for 1.0, and whether the format has a sign."""
    # Compressed texels are interpolated, at a precision that is the hardware's own.
    if raw or not texels.normalised or is_compressed(texels.view_format):
        return None
    # Decoded sRGB values are uneven, but many 16-bit steps apart.
    return 65535 if texels.srgb else texels.colour_steps, texels.normalised == "snorm"


@memoised
def _texture_signature(
    device: wgpu.GPUDevice,
    kinds: frozenset[tuple[str, str, int]],
    aspect: Aspect | None,
    own_channels: str | None,
    component: str | UserExpression,
    raw: bool,
) -> Signature:
    """`kinds` are the format, dimension and samples of each texture that one shader must read."""
    formats = {name: texel_format(name, aspect) for name, _, _ in kinds}
    codes = {_texel_code(device, formats[name], shape, n, raw) for name, shape, n in kinds}
    if len(codes) > 1:
        raise ArgumentError(
            "the textures of a list must be alike in format, dimension and sample count, and "
            "all have one layer or all have several; reduce the others on their own"
        )
    for texels in formats.values():
        present = own_channels or texels.channels
        if isinstance(component, str) and not set(_needed(component)) <= set(present):
            raise ArgumentError(
                f"source_component={component!r} needs a channel that the source lacks; "
                f"choose from {tuple(present)}"
            )
    stored = {(texels.element(raw), _steps_of(texels, raw)) for texels in formats.values()}
    element, steps = next(iter(stored))
    _, dimension, samples = next(iter(kinds))
    if len(stored) > 1:
        element, steps = widened(element), None
    can_gather = (
        dimension.startswith("2d")
        and samples == 1
        and not is_opengl(device)
        # Texels this wide have the least to gain from a gather.
        and not formats.keys() & {"rg32float", "rgba32float"}
        # Depth is bound as a colour texture. Gathering from that is only known to work on Vulkan.
        and (all(each.is_colour for each in formats.values()) or backend_of(device) == "Vulkan")
    )
    flushes = any("32float" in name for name in formats)
    scope = codes.pop() | flags(CAN_GATHER=can_gather, GATHER_FLUSHES=flushes)
    component = _LUMINANCE if component == "luminance" else component
    channels, function = 1, ShaderParts()
    if is_plain := isinstance(component, str):
        channels = len(component)
        scope |= constants(FIRST_CHANNEL="rgba".index(component[0]))
    else:
        context = value_code(widened(element), device)
        applied = component.apply("component", element, 4, context, device)
        function = renamed(applied.code, "component", "source.component")
        scope, element, steps = scope | flags("COMPONENT_FUNCTION"), applied.result, None
    scope |= constants(Element=held_type(element, device))
    scope |= channel_code(channels, "INPUT_CHANNELS")
    return Signature(
        mounted("source", "inputs/texture.wesl", scope) | function,
        element,
        "texture" if is_plain and channels == 1 and can_gather else "texels",
        channels,
        (can_gather and not flushes, can_gather),
        max(map(texel_bytes, formats)),
        is_plain,
        steps,
    )


def _broadcast_signature(signature: Signature, may_gather: bool) -> Signature:
    texture, *others = signature.code.modules
    assert texture.scope is not None
    conditions = texture.scope.conditions - (set() if may_gather else {"CAN_GATHER"})
    scope = attrs.evolve(texture.scope, conditions=conditions) | flags("BROADCAST")
    code = attrs.evolve(signature.code, modules=(attrs.evolve(texture, scope=scope), *others))
    return attrs.evolve(
        signature, code=code, gathers=signature.gathers if may_gather else (False, False)
    )


@attrs.frozen(eq=False)
class TextureInput(Input):
    """Its shape is (rows, columns), after the layers if it is a volume, an array or a list."""

    textures: list[TexturePart]
    mip_level: int
    aspect: Aspect | None
    # What a step along z, y and x adds to a texel's place: 0 along an axis that is broadcast.
    steps: Shape = (1, 1, 1)

    def broadcast_to(self, shape: Shape) -> TextureInput:
        if len(shape) > 3:
            raise ArgumentError("beside a texture, a source can have at most three axes")
        own, wanted = (1, *self.shape)[-3:], (1, *shape)[-3:]
        steps = tuple(int(a == b) for a, b in zip(own, wanted, strict=True))

        def widened(box: Box) -> Box:
            return tuple(
                b if s else slice(0, n) for b, s, n in zip(box, steps, wanted, strict=True)
            )

        parts = [part._replace(box=widened(part.box)) for part in self.textures]
        signature = _broadcast_signature(self.signature, steps[1:] == (1, 1))
        return attrs.evolve(self, signature=signature, shape=shape, textures=parts, steps=steps)

    def parts(self) -> Iterator[Box]:
        return ((*part.box[-len(self.shape) :], slice(0, 1)) for part in self.textures)

    @property
    def chunk_limit(self) -> int:
        return INDEX_RANGE

    @property
    def is_ragged(self) -> bool:
        count = sum(math.prod(box_shape(part.box)) for part in self.textures)
        return count < math.prod(self.shape)

    def place(self, chunk: Chunk) -> Placement:
        first = [0, *(each.start for each in chunk.box[:-1])][-3:]
        holding = (
            part
            for part in self.textures
            if all(own.start <= at < own.stop for own, at in zip(part.box, first, strict=True))
        )
        texture, box, origin = next(holding, self.textures[0])
        z, y, x = (
            o + step * max(at - own.start, 0)
            for o, step, at, own in zip(origin, self.steps, first, box, strict=True)
        )
        texels = texel_format(texture.format, self.aspect)
        width, height, _ = mip_size(texture, self.mip_level)
        view = _view_dimension(texture), self.mip_level, texels.view_format, texels.view_aspect
        placement = {
            "origin": (x, y, z),
            "texel_step": (1 / width, 1 / height),
            "steps": self.steps[::-1],
        }
        return Placement({"placement": placement, "texels": TextureView(texture, *view)})


def open_textures(
    source: Any,
    device: wgpu.GPUDevice,
    facts: Mapping[str, Any],
    *,
    source_component: str | UserExpression,
    region: Region | None,
    mip_level: int,
    layer: int | slice | None,
    aspect: Aspect | None,
    raw: bool,
) -> TextureInput:
    textures = textures_in(source)
    for texture in textures:
        _check_readable(texture, texel_format(texture.format, aspect), device)
    kinds = frozenset((each.format, _view_dimension(each), each.sample_count) for each in textures)
    signature = _texture_signature(
        device, kinds, aspect, facts.get("channels"), source_component, raw
    )
    shape, parts = parts_of(source, region, mip_level, layer)
    is_list = isinstance(source, tuple) and not isinstance(source[0], tuple)
    is_deep = _view_dimension(textures[0]) in ("3d", "2d-array") and not isinstance(layer, int)
    has_layers = is_list or is_deep or isinstance(layer, slice)
    shape = shape if has_layers else shape[1:]
    return TextureInput(
        signature, shape, parts, mip_level, aspect, samples=textures[0].sample_count
    )
