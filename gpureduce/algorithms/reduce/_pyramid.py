"""Every level of an image's pyramid. See kernels/reduce/pyramid.wesl."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import Shape, ceil_div, whole_box
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._grouping import InBoxes
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms.reduce._lines import LineFolder
from gpureduce.gpu._code import Code, constants, flags
from gpureduce.gpu._device import cached_on_device
from gpureduce.inputs._input import Form, Input, Window
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._texture import Canvas
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import RESULT, Dispatch, Kernel, Recording, check_bindable
from gpureduce.runtime._results import Decoder, Layout

# WebGPU promises no more storage textures than this.
_LEVELS_AT_ONCE = 4


def level_shapes(shape: Shape, levels: int | None) -> list[Shape]:
    """The levels are shaped as WebGPU's mip levels are. The first is half the image."""
    if len(shape) != 2 or 0 in shape:
        raise ArgumentError(
            f"a pyramid needs one image with some texels, not the shape {shape}; for a volume or "
            "an array texture, choose a layer"
        )
    most = max(max(shape).bit_length() - 1, 1)
    if levels is not None and levels > most:
        raise ArgumentError(
            f"levels={levels} is too many: an image of the shape {shape} has {most}"
        )
    return [tuple(max(n >> (k + 1), 1) for n in shape) for k in range(levels or most)]


def _first_slots(shapes: Sequence[Shape]) -> list[int]:
    """Where each level starts among the results, and then where the last one ends."""
    return list(itertools.accumulate(map(math.prod, shapes), initial=0))


@functools.lru_cache(maxsize=64)
def _decoder(decode: Decoder, shapes: tuple[Shape, ...]) -> Decoder:
    ends = _first_slots(shapes)
    return lambda cells: [
        decode(cells[start:end].reshape(*shape, *cells.shape[1:]))
        for shape, start, end in zip(shapes, ends, ends[1:], strict=False)
    ]


def _tile_of(device: wgpu.GPUDevice, fold: Fold) -> int | None:
    """The cells across a workgroup's part of the fourth level, if any fit in its memory."""
    room = device.limits["max-compute-workgroup-storage-size"] // fold.state_bytes
    return next((n for n in (4, 2, 1) if (8 * n + 7) ** 2 + (4 * n + 3) ** 2 <= room), None)


@cached_on_device
def _kernel(
    device: wgpu.GPUDevice, policy: Policy, form: Form | None, fold: Fold, tile: int, texels: Code
) -> Kernel:
    """With no `form`, it reads the states of the level below."""
    shape = fold.suited(policy.shape("pyramid", fold.state_words))
    width, height = (min(side, 16 * tile) for side in shape.workgroup)
    code = fold.code | texels | constants(TILE=tile, WIDTH=width, HEIGHT=height)
    if form is None:
        reader = "read", "gpureduce::reduce::totals::read_word"
        code |= fold.words("base_words", readers=(reader,)) | flags("MERGING")
    else:
        is_unrolled = shape.batch == 4 and 2 * width <= 8 * tile
        code |= form.code
        code |= flags(SQUARE_QUADS=form.gathers[fold.only_arithmetic], FOUR_CELLS=is_unrolled)
    return Kernel("reduce/pyramid.wesl", code)


def pyramid(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    levels: int | None,
    canvas_for: Callable[[Layout, int], Canvas | None],
) -> Recording:
    """`canvas_for` takes the layout of the first level and the number of levels."""
    if input.samples > 1 or len(list(input.parts())) > 1:
        raise ArgumentError("a pyramid needs one texture that is not multisampled")
    fold = fold_of(device, op, input.form.element, input.form.channels)
    shapes = level_shapes(input.shape, levels)
    flat = fold.layout.shaped((_first_slots(shapes)[-1], *input.channel_shape))
    check_bindable(device, flat.byte_size, "the pyramid", "use an operator with a smaller result")
    canvas = canvas_for(fold.layout.shaped((*shapes[0], *input.channel_shape)), len(shapes))
    fits_one_window = input.most >= math.prod(input.shape)
    can_build_up = op.commutative and fits_one_window and _tile_of(device, fold)
    method = _from_each_other if can_build_up else _from_the_source
    dispatches = list(method(device, input, fold, shapes, canvas))
    layout = attrs.evolve(flat, decoder=_decoder(flat.decoder, tuple(shapes)))
    return Recording(dispatches, layout, rereads=True)


def _from_each_other(
    device: wgpu.GPUDevice, input: Input, fold: Fold, shapes: list[Shape], canvas: Canvas | None
) -> Iterator[Dispatch]:
    """Each dispatch makes four levels, from the states that the one before it left."""
    firsts = _first_slots(shapes)
    texels = canvas.code(_LEVELS_AT_ONCE, from_registers=True) if canvas else Code()
    policy = _table.policy_of(device)
    tile = _tile_of(device, fold) or 1
    kernel = _kernel(device, policy, input.form, fold, tile, texels)
    base: Any = None
    resources = input.place(Window(whole_box(input.extents))).named("source")
    for level in range(0, len(shapes), _LEVELS_AT_ONCE):
        if level:
            # Later levels are small, so they are quickest with a thread for each cell.
            tile = 1
            kernel = _kernel(device, policy, None, fold, tile, texels)
        height, width = shapes[level - 1] if level else input.shape
        own = range(level, min(level + _LEVELS_AT_ONCE, len(shapes)))
        top = [max(side >> _LEVELS_AT_ONCE, 1) for side in (width, height)]
        states = partials(device, fold.stored_bytes * math.prod(top), level)
        job = {
            "first_slots": (*firsts[level:], 0, 0, 0)[:4],
            "base": (width, height),
            "levels": len(own),
        }
        resources = resources | {
            "pyramid_job": job,
            "fold_results": RESULT,
            "fold_partials": states,
            "small_totals": base,
            "large_totals": None,
        }
        if canvas:
            resources |= canvas.views(own, _LEVELS_AT_ONCE)
        across, down = (ceil_div(side, tile) for side in top)
        yield Dispatch(kernel, resources, (across, down, 1))
        base, resources = states, {}


def _from_the_source(
    device: wgpu.GPUDevice, input: Input, fold: Fold, shapes: list[Shape], canvas: Canvas | None
) -> Iterator[Dispatch]:
    """Reads the source once for each level.

    An operator whose order matters needs this. In source order, the rows of a cell's left child
    alternate with those of its right one, so the children's states cannot be combined.
    """
    firsts = _first_slots(shapes)
    for level, shape in enumerate(shapes):
        lines = Lines.of(input, InBoxes((2 << level,) * 2, stretches=True))
        folder = LineFolder(device, lines, fold.op, Request())
        yield from folder.dispatches(folder.slots(RESULT).after(firsts[level]))
        if canvas:
            yield canvas.copy(level, shape, firsts[level])
