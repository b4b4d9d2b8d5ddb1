"""Works out which texels of which textures a source means."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import wgpu

from gpureduce._boxes import INDEX_RANGE, Box, Shape, box_shape
from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu._guards import check_usage
from gpureduce.inputs._described import is_from_renderer

Region = tuple[int, int, int, int]


class TexturePart(NamedTuple):
    """The texels of one texture that are read. Each sample of a texel counts as a column."""

    texture: wgpu.GPUTexture
    # Where the texels are among the source's layers, rows and columns.
    box: Box
    # The layer, row and column of the first texel in its own texture.
    origin: Shape


def is_texture(source: Any) -> bool:
    """Also true of a view or a pygfx object, so that `accept_textures` can say what to pass."""
    kinds = wgpu.GPUTexture | wgpu.GPUTextureView | list | tuple
    return isinstance(source, kinds) or is_from_renderer(source)


def textures_in(source: Any) -> list[wgpu.GPUTexture]:
    return list(flattened(source))


def accept_textures(source: Any) -> list[wgpu.GPUTexture]:
    check_textures(source)
    for texture in textures_in(source):
        check_usage(texture, "TEXTURE_BINDING")
    return textures_in(source)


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
    hint = "; wrap it in gpureduce.pygfx.source()" if is_from_renderer(source) else ""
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


def parts_of(
    source: Any, region: Region | None, mip_level: int, layer: int | slice | None
) -> tuple[Shape, list[TexturePart]]:
    """The source's shape as layers, rows and columns, and one or more parts.

    The textures of a list follow each other like layers. Rows of textures tile one image.
    """
    if not isinstance(source, tuple):
        images = [((source,),)]
    elif isinstance(source[0], tuple):
        images = [source]
    else:
        images = [((texture,),) for texture in source]
    parts: list[TexturePart] = []
    for rows in images:
        parts += _image_parts(rows, region, mip_level, layer, parts[-1].box[0].stop if parts else 0)
    counts = [math.prod(box_shape(part.box)) for part in parts]
    if sum(counts) > INDEX_RANGE:
        raise ArgumentError(
            f"{sum(counts):,} texels are more than the limit of 2³²; reduce them in parts"
        )
    shape = tuple(max(part.box[axis].stop for part in parts) for axis in range(3))
    # With nothing to read, one empty part still gives the kernel something to bind.
    return shape, list(itertools.compress(parts, counts)) or parts[:1]


def _image_parts(
    rows: Any, region: Region | None, mip_level: int, layer: int | slice | None, layers_before: int
) -> list[TexturePart]:
    sizes = [[mip_size(texture, mip_level) for texture in row] for row in rows]
    widths, heights, depth = [s[0] for s in sizes[0]], [r[0][1] for r in sizes], sizes[0][0][2]
    if sizes != [[(width, height, depth) for width in widths] for height in heights]:
        raise ArgumentError("rows of textures must line up into one image; else pass a flat list")
    x, y, width, height = clipped(region, sum(widths), sum(heights))
    slab = _slab(layer, depth)
    samples, layers = rows[0][0].sample_count, slice(layers_before, layers_before + len(slab))
    return [
        TexturePart(
            texture,
            (
                layers,
                slice(above, above + down),
                slice(before * samples, (before + across) * samples),
            ),
            (slab.start, top, left * samples),
        )
        for row, (top, down, above) in zip(rows, _overlaps(heights, y, height), strict=True)
        for texture, (left, across, before) in zip(row, _overlaps(widths, x, width), strict=True)
    ]


def clipped(region: Region | None, right: int, bottom: int) -> Region:
    """The part of a region that lies within an image of this size."""
    x, y, width, height = region or (0, 0, right, bottom)
    left, top = min(max(x, 0), right), min(max(y, 0), bottom)
    return left, top, max(min(x + width, right) - left, 0), max(min(y + height, bottom) - top, 0)


def _slab(layer: int | slice | None, depth: int) -> range:
    chosen = slice(layer, layer + 1) if isinstance(layer, int) else layer or slice(None)
    if any(abs(end or 0) > depth for end in (chosen.start, chosen.stop)):
        raise ArgumentError(f"layer={layer} is out of range: the texture's last is {depth - 1}")
    return range(depth)[chosen]


def _overlaps(lengths: list[int], start: int, length: int) -> list[tuple[int, int, int]]:
    """For each piece of an axis: a span's start in it, length in it, and length before it."""
    overlaps = []
    for begin, end in itertools.pairwise(itertools.accumulate(lengths, initial=0)):
        first, last = max(start, begin), min(start + length, end)
        overlaps.append((first - begin, last - first, first - start) if first < last else (0, 0, 0))
    return overlaps
