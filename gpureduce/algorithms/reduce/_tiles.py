"""Reductions in which each workgroup folds a tile: to one result, or to one for each tile."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import FEWER_TILES, Request, fold_of, partials
from gpureduce.algorithms._tiling import (
    Tiles,
    Tiling,
    count_of,
    count_tiles,
    in_source_order,
    tiles_of,
)
from gpureduce.algorithms.reduce._launch import Launch, choose_launch
from gpureduce.algorithms.reduce._lines import merge_of
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.runtime._recording import RESULT, Dispatch, Recording, check_bindable, split_grid


def reduce_whole(
    device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request, result: Any = RESULT
) -> Recording:
    """One result for each channel."""
    form = input.form
    fold = fold_of(device, op, form.element, form.channels)
    policy = _table.policy_for(device, form.code.conditions | fold.conditions)
    launch = choose_launch(device, policy, form, fold, request)
    tiling = launch.tiling.stretched(count_of(input), launch.fewest_tiles, launch.max_stretch)
    windows = tiles_of(input, in_source_order(tiling, input))
    slots = count_tiles(windows)
    layout = fold.layout.shaped(input.channel_shape)

    def tile_pass(**outputs: Any) -> list[Dispatch]:
        return list(_dispatches(device, launch, tiling, windows, request, outputs))

    if launch.collects:
        # Each slot has a spare, for the collector's own copy of a tile that is late.
        *others, last = tile_pass(fold_results=result, fold_mailbox=fold.mailbox(device, 2 * slots))
        job = {**last.resources["fold_job"], "finishes": True}
        collecting = last._replace(resources={**last.resources, "fold_job": job})
        return Recording([*others, collecting], layout)
    merge = merge_of(device, policy, fold, request)
    if slots == 1:
        return Recording(tile_pass(fold_results=result), layout, (merge.kernel,))
    states = partials(device, fold.stored_bytes * slots, "tiles")
    into = Slots(result, None, fold.slot_sizes)
    merging = merge.dispatches(device, states, slots, 1, into)
    return Recording([*tile_pass(fold_partials=states), *merging], layout)


def launch_for_tiles(device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request) -> Launch:
    fold = fold_of(device, op, input.form.element, input.form.channels)
    return choose_launch(device, _table.policy_of(device), input.form, fold, request, input.samples)


def reduce_tiles(device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request) -> Recording:
    """A result for each workgroup's tile of an image."""
    launch = launch_for_tiles(device, input, op, request)
    *layers, height, width = input.shape
    tile = launch.tiling.tile
    grid = ceil_div(height, tile[1]), ceil_div(width, tile[0])
    shape = (*(n for n in layers if n != 1), *grid, *input.channel_shape)
    layout = fold_of(device, op, input.form.element, input.form.channels).layout.shaped(shape)
    check_bindable(device, layout.byte_size, "the result", FEWER_TILES)
    windows = tiles_of(input, launch.tiling) if math.prod(shape) else []
    if len(windows) > 1:
        raise ArgumentError("a member of this source is too large for one binding; set tile_size")
    outputs = {"fold_results": RESULT}
    dispatches = _dispatches(device, launch, launch.tiling, windows, request, outputs)
    return Recording(list(dispatches), layout, (launch.kernels.plain,))


def _dispatches(
    device: wgpu.GPUDevice,
    launch: Launch,
    tiling: Tiling,
    windows: list[Tiles],
    request: Request,
    outputs: Mapping[str, Any],
) -> Iterator[Dispatch]:
    """Each tile's state goes to its slot in the mailbox or the partials, or else is a result."""
    slots, first_slot = count_tiles(windows), 0
    job = {"trips": tiling.trips, "finishes": len(outputs) == 1 and "fold_results" in outputs}
    outputs = {"fold_results": None, "fold_partials": None, **outputs}
    for window in windows:
        placed = {**job, "slots": slots, "tiles": window.grid, "first_slot": first_slot}
        for first, grid in split_grid(device, window.grid, request.max_workgroups):
            resources = {**window.resources, **outputs, "fold_job": {**placed, "first_tile": first}}
            yield Dispatch(launch.kernels.for_window(window), resources, grid)
        first_slot += math.prod(window.grid)
