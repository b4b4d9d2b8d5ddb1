"""Writes the value of each element into a flat array, a strided array or a texture.

The kernel is kernels/values.wesl.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import Shape, box_end, box_start, ceil_div
from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.algorithms._tiling import (
    MOST_CHUNK_BYTES,
    ChunkKernels,
    TiledChunk,
    Tiling,
    count_of,
    threads_of,
    tiles_of,
)
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Slice
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._input import Signature
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.outputs._array import array_code, array_resources, position_unit
from gpureduce.outputs._texture import OutputTexture
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import Recording, split_grid
from gpureduce.runtime._view import View


@memoised
def _kernels(
    device: wgpu.GPUDevice, policy: Policy, signature: Signature, code: ShaderParts
) -> tuple[Tiling, ChunkKernels, ChunkKernels]:
    """The tiling, the kernels that store single numbers, and the kernels that store fours."""
    shape = policy.shape("values", signature.channels)
    threads, width, batch = threads_of(device, shape), shape.workgroup[0], shape.batch
    patch = width, threads // width
    tile = 2 * patch[0] * min(batch, 2), 2 * patch[1] * ceil_div(batch, 2)
    tiling = Tiling.of(threads, tile, batch, is_image=signature.is_image, patch=patch)
    single, wide = (
        tiling.kernels("values.wesl", signature.code | code | flags(conditions))
        for conditions in ("INTERLEAVED", "FOURS")
    )
    return tiling, single, wide


def _texel_bits(shape: Shape) -> list[int]:
    """How many bits a texel's x, y and z each take."""
    return [(length - 1).bit_length() for length in (1, 1, 1, *shape)[:-4:-1]]


def can_write_directly(input: SelectedInput, out: View | OutputTexture) -> bool:
    """Whether `write_values` can fill `out`, provided that the input does not read `out` too."""
    if isinstance(out, View):
        return not input.is_ragged
    fits = out.rank == len(input.shape) and sum(_texel_bits(input.shape)) < 32
    return fits and input.numbers <= 4 and not input.is_ragged


def write_values(
    recording: Recording,
    input: SelectedInput,
    flat: View | None,
    out: View | OutputTexture | None = None,
) -> None:
    """Writes to `flat`, to `out`, or to both.

    `flat` is row-major and has the input's type, perhaps widened. `out` may have any type.
    """
    device, element, numbers = recording.device, input.signature.element, input.numbers
    code, most = ShaderParts(), 1 << 31
    job = {"planes": input.planes, "texel_shifts": (0, 0, 0), "texel_masks": (0, 0, 0)}
    resources: dict[str, Any] = {}
    if flat:
        code |= array_code("flat", flat.dtype, flat.dtype) | flags("TO_FLAT")
        room = min(binding_limit(device), MOST_CHUNK_BYTES) - binding_alignment(device)
        most = room // (numbers * flat.dtype.itemsize)
        # So that later chunks start where wide stores can.
        most -= most % binding_alignment(device) * (most > binding_alignment(device))
    if isinstance(out, View):
        code |= array_code("strided", element, out.dtype) | flags("TO_ARRAY")
        reached = ArrayInput.of(out, device, has_components=bool(input.channel_shape))
        most = min(most, reached.chunk_limit // reached.planes)
        steps = tuple(step // position_unit(out.dtype) for step in out.strides[: len(input.shape)])
    elif out:
        code |= out.code(words="texel::texel_words") | flags("TO_TEXELS")
        bits, resources = _texel_bits(input.shape), out.views([0])
        shifts = (0, *itertools.accumulate(bits[:2]))
        job |= {"texel_shifts": shifts, "texel_masks": tuple((1 << n) - 1 for n in bits)}
        steps = tuple(1 << shift for shift in shifts[: len(input.shape)])[::-1]
    if out:
        input = input.beside(SideInput("index", (PositionInput.of(input.shape, steps),), "{0}"))
    slices = input.slices()
    recording.rereads |= bool(slices)
    may_be_wide = flat and not (out or slices or input.signature.is_image or input.planes > 1)
    for first_number, part in slices or [(0, input)]:
        policy = recording.policy_for(part.signature.code)
        tiling, single, wide = _kernels(device, policy, part.signature, code)
        for chunk in tiles_of(part, tiling, most, from_quad=True) if count_of(part) else []:
            own, kernels, wide_tiles = chunk.resources | resources, single, 0
            if flat:
                if may_be_wide and _suits_fours(device, flat.dtype, numbers, chunk, tiling):
                    kernels, wide_tiles = wide, chunk.resources["run"]["whole_tiles"][1]
                wide_tiles, bound = _flat_bindings(device, flat, numbers, chunk, tiling, wide_tiles)
                own |= bound
            if isinstance(out, View):
                own |= _strided_bindings(device, out, len(input.shape), chunk)
            placed = {**job, "first_number": first_number, "wide_tiles": wide_tiles}
            for first, grid in split_grid(device, chunk.grid):
                own = own | {"values_job": {**placed, "first_tile": first}}
                recording.dispatch(kernels.for_chunk(chunk), own, grid)


def _suits_fours(
    device: wgpu.GPUDevice, dtype: DType, numbers: int, chunk: TiledChunk, tiling: Tiling
) -> bool:
    """Whether a chunk can be stored four numbers at a time.

    A chunk shorter than a tile is allowed too, so that a source that grows compiles nothing.
    """
    is_aligned = chunk.first * numbers * dtype.itemsize % binding_alignment(device) == 0
    is_whole = chunk.resources["run"]["whole_tiles"][1] > 0 or chunk.length < tiling.capacity
    return dtype.itemsize < 8 and is_aligned and is_whole


def _flat_bindings(
    device: wgpu.GPUDevice, flat: View, numbers: int, chunk: TiledChunk, tiling: Tiling, tiles: int
) -> tuple[int, dict[str, Any]]:
    """How many of the chunk's `tiles` whole tiles get wide stores, and the bindings of `flat`."""
    size, alignment = numbers * flat.dtype.itemsize, binding_alignment(device)
    start, end = chunk.first * size, (chunk.first + chunk.length) * size
    tile_bytes = tiling.capacity * size
    tiles -= tiles % (alignment // math.gcd(alignment, tile_bytes))
    rest = range(start + tiles * tile_bytes, end)
    resources = array_resources(device, "flat", flat, rest, (size, flat.dtype.itemsize))
    if tiles:
        resources["flat.fours"] = Slice(flat.buffer, start, tiles * tile_bytes)
    return tiles, resources


def _strided_bindings(
    device: wgpu.GPUDevice, out: View, ndim: int, chunk: TiledChunk
) -> dict[str, Any]:
    box, strides = chunk.chunk.box[:-1], out.strides[:ndim]
    element = attrs.evolve(out, shape=out.shape[ndim:], strides=out.strides[ndim:])
    start, last = (out.offset + end(box, strides) for end in (box_start, box_end))
    steps = position_unit(out.dtype), sum(element.strides)
    return array_resources(device, "strided", out, range(start, last + element.span), steps)
