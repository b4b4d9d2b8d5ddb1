"""Works out which texels of which textures a source means."""

from __future__ import annotations

import itertools
from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.reducers._described import is_from_renderer
from gpureduce.reducers._tiling import Size

Region = tuple[int, int, int, int]

_MAX_TEXELS = 1 << 32


@attrs.frozen
class Part:
    """A box of texels in one texture, and how they are numbered. Each sample is a column."""

    texture: wgpu.GPUTexture
    origin: Size
    size: Size
    first_layer: int
    layers: int
    first_index: int
    row_pitch: int
    layer_pitch: int

    @property
    def count(self) -> int:
        return self.size[0] * self.size[1] * self.layers


def check_textures(source: Any, depth: int = 0) -> None:
    """A texture, a list of them, or a list of rows of them."""
    if isinstance(source, wgpu.GPUTexture):
        return
    if isinstance(source, wgpu.GPUTextureView):
        raise ArgumentTypeError(
            "a texture view does not tell its own mip level or layer; pass view.texture, "
            "with mip_level= and layer= if you need them"
        )
    if isinstance(source, tuple) and depth < 2:
        if len({isinstance(part, tuple) for part in source}) != 1:
            raise ArgumentError(
                "a list must hold one or more textures, or one or more rows of them"
            )
        for part in source:
            check_textures(part, depth + 1)
        return
    hint = "; ReduceBuffer takes buffers" if isinstance(source, wgpu.GPUBuffer) else ""
    hint = "; gr.reduce takes arrays" if hasattr(type(source), "__array__") else hint
    if is_from_renderer(source):
        hint = "; wrap it in gpureduce.pygfx.source()"
    raise ArgumentTypeError(
        f"source must be a wgpu.GPUTexture or a list of them, not {type(source).__name__}{hint}"
    )


def mip_size(texture: wgpu.GPUTexture, level: int) -> tuple[int, int, int]:
    if level >= texture.mip_level_count:
        raise ArgumentError(
            f"mip_level={level} is out of range: the last is {texture.mip_level_count - 1}"
        )
    width, height, depth = texture.size
    depth = max(depth >> level, 1) if texture.dimension == "3d" else depth
    return max(width >> level, 1), max(height >> level, 1), depth


def parts_of(source: Any, region: Region | None, mip_level: int, layer: int | None) -> list[Part]:
    """The textures of a list follow each other like layers. Rows of textures tile one image."""
    if not isinstance(source, tuple):
        images = [((source,),)]
    elif isinstance(source[0], tuple):
        images = [source]
    else:
        images = [((texture,),) for texture in source]
    parts: list[Part] = []
    count = 0
    for rows in images:
        image = _image_parts(rows, region, mip_level, layer, count)
        count += sum(part.count for part in image)
        parts += image
    if count > _MAX_TEXELS:
        raise ArgumentError(
            f"{count:,} texels are more than the limit of 2³²; reduce them in parts"
        )
    # With nothing to read, one empty part still gives the kernel something to bind.
    return [part for part in parts if part.count] or parts[:1]


def _image_parts(
    rows: Any, region: Region | None, mip_level: int, layer: int | None, first_index: int
) -> list[Part]:
    sizes = [[mip_size(texture, mip_level) for texture in row] for row in rows]
    widths, heights, depth = [s[0] for s in sizes[0]], [r[0][1] for r in sizes], sizes[0][0][2]
    if sizes != [[(width, height, depth) for width in widths] for height in heights]:
        raise ArgumentError("rows of textures must line up into one image; else pass a flat list")
    x, y, width, height = region or (0, 0, sum(widths), sum(heights))
    if x + width > sum(widths) or y + height > sum(heights):
        raise ArgumentError(
            f"region={region} reaches outside the {sum(widths)}×{sum(heights)} texels of mip level "
            f"{mip_level}; it is (x, y, width, height)"
        )
    if layer is not None and layer >= depth:
        raise ArgumentError(f"layer={layer} is out of range: the texture's last is {depth - 1}")
    samples = rows[0][0].sample_count
    pitch = width * samples
    return [
        Part(
            texture,
            origin=(left * samples, top),
            size=(across * samples, down),
            first_layer=layer or 0,
            layers=depth if layer is None else 1,
            first_index=first_index + above * pitch + before * samples,
            row_pitch=pitch,
            layer_pitch=pitch * height % _MAX_TEXELS,
        )
        for row, (top, down, above) in zip(rows, _overlaps(heights, y, height), strict=True)
        for texture, (left, across, before) in zip(row, _overlaps(widths, x, width), strict=True)
    ]


def _overlaps(lengths: list[int], start: int, length: int) -> list[tuple[int, int, int]]:
    """For each piece of an axis: where a span starts in it, and how much is in and before it."""
    overlaps = []
    for begin, end in itertools.pairwise(itertools.accumulate(lengths, initial=0)):
        first, last = max(start, begin), min(start + length, end)
        overlaps.append((first - begin, last - first, first - start) if first < last else (0, 0, 0))
    return overlaps
