"""Chooses the reduction that fits a grouping."""

from __future__ import annotations

import attrs
import wgpu

from gpureduce._axes import Axes
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms._grouping import Along, ByLabel, Grouping, InSegments
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms.reduce._labels import reduce_by_label
from gpureduce.algorithms.reduce._lines import LineFolder, reduce_row_by_row
from gpureduce.algorithms.reduce._segments import reduce_segments
from gpureduce.algorithms.reduce._tiles import reduce_whole
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.runtime._recording import RESULT, Proxy, Recording

_FEWEST_ROWS = 32


def _has_many_rows(input: Input) -> bool:
    is_one_image = input.form.is_image and input.samples == 1 and len(list(input.parts())) == 1
    return is_one_image and min(input.shape) > 0 and min(input.shape[-2:]) >= _FEWEST_ROWS


def reduce(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    grouping: Grouping,
    request: Request,
    result: Proxy = RESULT,
) -> Recording:
    if isinstance(grouping, ByLabel):
        return reduce_by_label(device, input, op, grouping.groups, request, result)
    if isinstance(grouping, InSegments):
        return reduce_segments(device, input, op, grouping.offsets, request)
    if grouping is None and not op.commutative and request == Request() and _has_many_rows(input):
        return reduce_row_by_row(device, input, op, result)
    if grouping is None and input.planes == 1:
        return reduce_whole(device, input, op, request, result)
    grouping = grouping or Along(None)
    if isinstance(grouping, Along):
        axes = Axes.of(input.shape, grouping.axis)
        shape = (*axes.result_shape(grouping.keepdims), *input.channel_shape)
        if all(axes.is_reduced) and input.planes == 1:
            whole = reduce_whole(device, input, op, request, result)
            return attrs.evolve(whole, layout=whole.layout.shaped(shape))
    folder = LineFolder(device, Lines.of(input, grouping), op, request)
    if not isinstance(grouping, Along):
        shape = (*folder.lines.axes.shape[:-1], *input.channel_shape)
    dispatches = list(folder.dispatches(folder.slots(result)))
    return Recording(dispatches, folder.fold.layout.shaped(shape), (folder.merge.kernel,))
