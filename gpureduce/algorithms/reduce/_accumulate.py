"""A result for each element, over runs. See kernels/reduce/accumulate.wesl."""

from __future__ import annotations

import math
from typing import Any

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, fold_of
from gpureduce.algorithms._tiling import Tiling, WindowKernels, threads_of, tiles_of
from gpureduce.gpu._code import Code, flags
from gpureduce.gpu._device import binding_limit, cached_on_device
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.inputs._input import Form, Input
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import widened
from gpureduce.ops._weighted import rounds
from gpureduce.outputs._kept import Kept
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import RESULT, Dispatch, Kernel, Recording, split_grid

_PARTS = "latest", "recent", "older"
_COUNT_RUN = Kernel("reduce/count_run.wesl", Code())
_MOST_WINDOW_BYTES = 1 << 30


def _is_own_result(fold: Fold) -> bool:
    """Whether the result can serve as the state, which halves what a run writes."""
    is_extreme = fold.op._definition in (BuiltIn("min"), BuiltIn("max"))
    return is_extreme and widened(fold.element).itemsize == 4


@cached_on_device
def _stage(
    device: wgpu.GPUDevice, policy: Policy, form: Form, fold: Fold
) -> tuple[Tiling, WindowKernels]:
    shape = policy.shape("elements")
    threads, width = threads_of(device, shape), shape.workgroup[0]
    tiling = Tiling.of(threads, (2 * width, 2 * threads // width), 1, is_image=form.is_image)
    readers, writers = (
        tuple((name, f"gpureduce::reduce::carried::{name}") for name in names)
        for names in (_PARTS, ("note_latest", *(f"set_{part}" for part in _PARTS)))
    )
    carried = fold.words("carried", readers=readers, writers=writers)
    manner = flags(CASCADE=rounds(fold.op._definition), OPERATOR_CAPTURES=bool(fold.code.params))
    code = form.code | fold.code | carried | manner | flags(RESULT_IS_STATE=_is_own_result(fold))
    return tiling, tiling.kernels("reduce/accumulate.wesl", code)


def accumulate(
    device: wgpu.GPUDevice, input: Input, op: BinOp, kept: Kept, start: object
) -> Recording:
    """It starts again when `start` changes, or when the states would mean something else."""
    if input.is_ragged:
        raise ArgumentError("the textures of a list must have one size, to be accumulated")
    form, lines = input.form, input.planes
    fold = fold_of(device, op, form.element, form.channels)
    tiling, kernels = _stage(device, _table.policy_of(device), form, fold)
    layout = fold.layout.shaped((*input.shape, *input.channel_shape))
    sizes = fold.slot_sizes
    parts = _PARTS if rounds(op._definition) else _PARTS[:1]
    slots = math.prod(input.extents)

    def allocate() -> list[Any]:
        """The count of runs, then a buffer for each part of the states."""
        if _is_own_result(fold):
            return [storage_buffer(device, 4, "the states"), RESULT]
        byte_sizes = [4] + [slots * fold.stored_bytes] * len(parts)
        return [storage_buffer(device, size, "the states") for size in byte_sizes]

    runs, *states = kept.get("states", (start, op, widened(form.element), layout.shape), allocate)
    room = min(binding_limit(device) // 2, _MOST_WINDOW_BYTES) // (max(sizes) * lines)
    windows = tiles_of(input, tiling, room) if slots else []
    dispatches = []
    for window in windows:
        first, count = window.first * lines, window.length * lines
        resources = {**window.resources, "runs": runs}
        for part, buffer in zip(parts, states, strict=True):
            bound = Slots(RESULT, buffer, sizes, first).bound(device, count)
            resources |= {
                f"{part}_states": bound["fold_partials"],
                "fold_results": bound["fold_results"],
            }
        job = {"lines": lines, "origin": (bound["slots_job"]["first"] - first) % (1 << 32)}
        for tile, grid in split_grid(device, window.grid):
            placed = {"accumulate_job": {**job, "first_tile": tile}}
            dispatches.append(Dispatch(kernels.for_window(window), resources | placed, grid))
    return Recording([*dispatches, Dispatch(_COUNT_RUN, {"runs": runs}, (1, 1, 1))], layout)
