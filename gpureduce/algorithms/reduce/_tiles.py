"""Reductions in which each workgroup folds a tile: to one result, or to one for each tile."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import box_shape, ceil_div
from gpureduce.algorithms._fold import FEWER_TILES, Request, fold_of, partials
from gpureduce.algorithms._tiling import Tiles, Tiling, count_of, tiles_of
from gpureduce.algorithms.reduce._launch import Launch, choose_launch
from gpureduce.algorithms.reduce._lines import Merge, merge_of
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.runtime._recording import RESULT, Dispatch, Recording, check_bindable, split_grid


def reduce_whole(
    device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request, result: Any = RESULT
) -> Recording:
    """One result for each channel."""
    policy, form = _table.policy_of(device), input.form
    fold = fold_of(device, op, form.element, form.channels)
    launch = choose_launch(device, policy, form, fold, request)
    tiling = launch.tiling.stretched(count_of(input), launch.fewest_tiles, launch.max_stretch)
    windows = tiles_of(
        input, _in_rows(tiling, input) if form.is_image and fold.in_order else tiling
    )
    slots = sum(math.prod(window.grid) for window in windows)
    layout = fold.layout.shaped(input.channel_shape)

    def tile_pass(**outputs: Any) -> list[Dispatch]:
        return list(_dispatches(device, launch, tiling, windows, request, outputs))

    if launch.collects:
        # Each slot has a spare, for the collector's own copy of a tile that is late.
        *others, last = tile_pass(fold_results=result, fold_mailbox=fold.mailbox(device, 2 * slots))
        job = {**last.resources["fold_job"], "finishes": True}
        return Recording(
            [*others, last._replace(resources={**last.resources, "fold_job": job})], layout
        )
    merge: Merge = merge_of(device, policy, fold, request)
    if slots == 1:
        return Recording(tile_pass(fold_results=result), layout, (merge.kernel,))
    states = partials(device, 4 * fold.state_words * slots, "tiles")
    into = Slots(result, layout.dtype.itemsize * form.channels, finishes=True)
    merging = merge.dispatches(device, states, slots, 1, into)
    return Recording([*tile_pass(fold_partials=states), *merging], layout)


def _in_rows(tiling: Tiling, input: Input) -> Tiling:
    """Whole rows, or pieces of one row, follow each other in row-major order."""
    width = min(max(max(box_shape(box)[-2] for box in input.parts()), 1), tiling.capacity)
    return attrs.evolve(tiling, tile=(width, tiling.capacity // width))


def launch_for_tiles(
    device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request, samples: int
) -> Launch:
    fold = fold_of(device, op, input.form.element, input.form.channels)
    return choose_launch(device, _table.policy_of(device), input.form, fold, request, samples)


def reduce_tiles(
    device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request, samples: int
) -> Recording:
    """A result for each workgroup's tile of an image whose texels have so many samples."""
    launch = launch_for_tiles(device, input, op, request, samples)
    (*layers, height, width), tile = input.shape, launch.tiling.tile
    grid = ceil_div(height, tile[1]), ceil_div(width, tile[0])
    shape = (*(n for n in layers if n != 1), *grid, *input.channel_shape)
    layout = fold_of(device, op, input.form.element, input.form.channels).layout.shaped(shape)
    check_bindable(device, layout.byte_size, "the result", FEWER_TILES)
    windows = tiles_of(input, launch.tiling) if math.prod(shape) else []
    outputs = {"fold_results": RESULT}
    dispatches = _dispatches(device, launch, launch.tiling, windows, request, outputs)
    return Recording(list(dispatches), layout, launch.kernels[:1])


def _dispatches(
    device: wgpu.GPUDevice,
    launch: Launch,
    tiling: Tiling,
    windows: list[Tiles],
    request: Request,
    outputs: Mapping[str, Any],
) -> Iterator[Dispatch]:
    """Each tile's state goes to its slot in the mailbox or the partials, or else is a result."""
    slots, first_slot = sum(math.prod(window.grid) for window in windows), 0
    job = {"trips": tiling.trips, "finishes": len(outputs) == 1 and "fold_results" in outputs}
    outputs = {"fold_results": None, "fold_partials": None, **outputs}
    for window in windows:
        placed = {**job, "slots": slots, "tiles": window.grid, "first_slot": first_slot}
        for first, grid in split_grid(device, window.grid, request.max_workgroups):
            resources = {**window.resources, **outputs, "fold_job": {**placed, "first_tile": first}}
            yield Dispatch(launch.kernels[window.is_nested], resources, grid)
        first_slot += math.prod(window.grid)
