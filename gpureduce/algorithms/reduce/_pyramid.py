"""Every level of an image's pyramid. See kernels/reduce/pyramid.wesl."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import wgpu

from gpureduce._boxes import Shape, ceil_div, whole_box
from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms.reduce._lines import LineFolder
from gpureduce.gpu._code import ShaderParts, constants, flags
from gpureduce.groups._kinds import InBoxes
from gpureduce.inputs._input import Chunk, Input, Signature
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._texture import OutputTexture
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import Kernel, Recording, Result
from gpureduce.runtime._results import Decoder
from gpureduce.runtime._view import View

# WebGPU promises no more storage textures than this. Six levels at once are slower too: 42 µs
# instead of 33, for 4K on an H100.
_LEVELS_AT_ONCE = 4


def level_shapes(shape: Shape, levels: int | None) -> list[Shape]:
    """The levels are shaped as WebGPU's mip levels are. The first is half the image."""
    if 0 in shape:
        raise ArgumentError(f"a pyramid needs an image with some texels, not the shape {shape}")
    most = max(max(shape[-2:]).bit_length() - 1, 1)
    if levels is not None and levels > most:
        raise ArgumentError(
            f"levels={levels} is too many: an image of the shape {shape} has {most}"
        )
    return [
        (*shape[:-2], *(max(n >> (k + 1), 1) for n in shape[-2:])) for k in range(levels or most)
    ]


def _first_slots(shapes: Sequence[Shape]) -> list[int]:
    """Where each level starts among the results, and then where the last one ends."""
    return list(itertools.accumulate(map(math.prod, shapes), initial=0))


def _decoder(decode: Decoder, shapes: Sequence[Shape]) -> Decoder:
    ends = _first_slots(shapes)
    return lambda cells: [
        decode(cells[start:end].reshape(*shape, *cells.shape[1:]))
        for shape, start, end in zip(shapes, ends, ends[1:], strict=False)
    ]


def _level(result: Result, shapes: list[Shape], level: int) -> View:
    cells = result.view.take((tuple(_first_slots(shapes)[level : level + 2]),))
    return cells.reshaped((*shapes[level], *cells.shape[1:]))


def _tile_of(device: wgpu.GPUDevice, fold: Fold) -> int | None:
    """How many cells across a workgroup takes of the fourth level. None if not even one fits."""
    room = device.limits["max-compute-workgroup-storage-size"] // fold.state_bytes
    return next((n for n in (4, 2, 1) if (8 * n + 7) ** 2 + (4 * n + 3) ** 2 <= room), None)


@memoised
def _kernel(
    device: wgpu.GPUDevice,
    policy: Policy,
    signature: Signature | None,
    fold: Fold,
    tile: int,
    texels: ShaderParts,
) -> Kernel:
    """With no `signature`, the kernel reads the states of the level below instead of a source."""
    shape = fold.suited(policy.shape("pyramid", fold.state_words))
    width, height = (min(side, 16 * tile) for side in shape.workgroup)
    code = fold.code | texels | constants(TILE=tile, WIDTH=width, HEIGHT=height)
    if signature is None:
        code |= fold.totals_code | flags("MERGING")
    else:
        is_unrolled = shape.batch == 4 and 2 * width <= 8 * tile
        code |= signature.code
        code |= flags(SQUARE_QUADS=signature.gathers[fold.only_arithmetic], FOUR_CELLS=is_unrolled)
    return Kernel("reduce/pyramid.wesl", code)


def pyramid(
    recording: Recording,
    input: Input,
    op: BinOp,
    levels: int | None,
    texture_for: Callable[[View, int], OutputTexture | None],
) -> Result:
    """`texture_for` takes the first level and the number of levels, and gives the `out` texture."""
    if input.samples > 1:
        raise ArgumentError("a pyramid needs one texture that is not multisampled")
    device = recording.device
    fold = fold_of(device, op, input.signature.element, input.signature.channels)
    shapes = level_shapes(input.shape, levels)
    shape = _first_slots(shapes)[-1], *input.channel_shape
    result = fold.output(recording, shape, "use an operator with a smaller result")
    out_texture = texture_for(_level(result, shapes, 0), len(shapes))
    fits_one_chunk = input.chunk_limit >= math.prod(input.shape)
    can_build_up = (
        op.commutative and len(input.shape) == 2 and fits_one_chunk and _tile_of(device, fold)
    )
    method = _from_each_other if can_build_up else _from_the_source
    method(recording, input, fold, shapes, result, out_texture)
    recording.rereads = True
    return result.decoded_by(lambda decode: _decoder(decode, shapes))


def _from_each_other(
    recording: Recording,
    input: Input,
    fold: Fold,
    shapes: list[Shape],
    result: Result,
    out_texture: OutputTexture | None,
) -> None:
    """Each dispatch makes four levels, from the states that the one before it left."""
    firsts = _first_slots(shapes)
    texels = (
        out_texture.code(_LEVELS_AT_ONCE, words="slots::last_results")
        if out_texture
        else ShaderParts()
    )
    device, policy = recording.device, recording.policy
    tile = _tile_of(device, fold) or 1
    kernel = _kernel(device, policy, input.signature, fold, tile, texels)
    base: Any = None
    resources = input.place(Chunk(whole_box(input.extents))).named("source")
    for level in range(0, len(shapes), _LEVELS_AT_ONCE):
        if level:
            # Later levels are small, so they are quickest with a thread for each cell.
            tile = 1
            kernel = _kernel(device, policy, None, fold, tile, texels)
        height, width = shapes[level - 1] if level else input.shape
        own = range(level, min(level + _LEVELS_AT_ONCE, len(shapes)))
        top = [max(side >> _LEVELS_AT_ONCE, 1) for side in (width, height)]
        states = fold.states(recording, math.prod(top))
        job = {
            "first_slots": (*firsts[level:], 0, 0, 0)[:4],
            "base": (width, height),
            "levels": len(own),
        }
        resources = resources | {
            "pyramid_job": job,
            **fold.slots(result).bound(device, firsts[-1]),
            "fold_partials": states,
            "totals": base,
        }
        if out_texture:
            resources |= out_texture.views(own, _LEVELS_AT_ONCE)
        across, down = (ceil_div(side, tile) for side in top)
        recording.dispatch(kernel, resources, (across, down, 1))
        base, resources = states, {}


def _from_the_source(
    recording: Recording,
    input: Input,
    fold: Fold,
    shapes: list[Shape],
    result: Result,
    out_texture: OutputTexture | None,
) -> None:
    """Reads the source once for each level.

    An operator whose order matters needs this. In source order, the rows of a cell's left child
    alternate with the rows of its right child, so the children's states cannot be combined.
    """
    firsts = _first_slots(shapes)
    for level in range(len(shapes)):
        size = (1, 2 << level, 2 << level)[-len(input.shape) :]
        lines = Lines.of(input, InBoxes.of(input.shape, size, stretches=True))
        folder = LineFolder(recording.device, lines, fold.op, Request())
        folder.record(recording, fold.slots(result).after(firsts[level]))
        if out_texture:
            out_texture.fill(recording, _level(result, shapes, level), level)
