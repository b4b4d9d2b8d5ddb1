"""Chooses between the reductions by tiles and by lines."""

from __future__ import annotations

from typing import Any

import attrs
import wgpu

from gpureduce._axes import Axes
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.reduce._lines import Lines
from gpureduce.algorithms.reduce._tiles import reduce_whole
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.runtime._recording import RESULT, Recording


def reduce_all(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    request: Request,
    result: Any = RESULT,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
) -> Recording:
    """`axis` and `keepdims` are as in NumPy."""
    axes = Axes.of(input.shape, axis)
    shape = (*axes.result_shape(keepdims), *input.channel_shape)
    if axes.results == input.planes == 1:
        whole = reduce_whole(device, input, op, request, result)
        return attrs.evolve(whole, layout=whole.layout.shaped(shape))
    lines = Lines(device, input, op, axes.with_kept_axis(input.planes), request)
    dispatches = lines.dispatches(lines.slots(result, finishes=True))
    return Recording(list(dispatches), lines.fold.layout.shaped(shape), (lines.merge.kernel,))
