"""Reductions in which each workgroup folds a tile: to one result, or to one for each tile."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import FEWER_TILES, Request, fold_of
from gpureduce.algorithms._tiling import (
    TiledChunk,
    Tiling,
    count_of,
    count_tiles,
    in_source_order,
    tiles_of,
)
from gpureduce.algorithms.reduce._launch import TileLaunch, choose_launch
from gpureduce.algorithms.reduce._lines import merge_of
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.policy import _table
from gpureduce.runtime._recording import Recording, Result, split_grid


def reduce_whole(recording: Recording, input: Input, op: BinOp, request: Request) -> Result:
    """One result for each channel."""
    device, signature = recording.device, input.signature
    fold = fold_of(device, op, signature.element, signature.channels)
    policy = recording.policy_for(signature.code, fold.code)
    launch = choose_launch(device, policy, signature, fold, request)
    tiling = launch.tiling.stretched(count_of(input), launch.fewest_tiles, launch.max_stretch)
    chunks = tiles_of(input, in_source_order(tiling, input))
    slots, result = count_tiles(chunks), fold.output(recording, input.channel_shape)
    fold_tiles = functools.partial(_fold_tiles, recording, launch, tiling, chunks, request)
    results = fold.slots(result).bound(device, 1)
    if launch.collects:
        # Each slot has a spare, which the collector fills itself if the tile's own workgroup is
        # late.
        fold_tiles({**results, "posted_states": fold.tile_states(device, 2 * slots)})
        return result
    merge = merge_of(device, policy, fold, request)
    if slots == 1:
        fold_tiles(results)
        recording.spares.append(merge.kernel)
    else:
        states = fold.states(recording, slots, FEWER_TILES)
        fold_tiles(fold.slots(states=states).bound(device, slots))
        merge.record(states, slots, 1, recording, fold.slots(result))
    return result


def launch_for_tiles(
    device: wgpu.GPUDevice, input: Input, op: BinOp, request: Request
) -> TileLaunch:
    fold = fold_of(device, op, input.signature.element, input.signature.channels)
    return choose_launch(
        device, _table.policy_of(device), input.signature, fold, request, input.samples
    )


def reduce_tiles(recording: Recording, input: Input, op: BinOp, request: Request) -> Result:
    """A result for each workgroup's tile of an image."""
    launch = launch_for_tiles(recording.device, input, op, request)
    fold = fold_of(recording.device, op, input.signature.element, input.signature.channels)
    *layers, height, width = input.shape
    tile = launch.tiling.tile
    grid = (*(n for n in layers if n != 1), ceil_div(height, tile[1]), ceil_div(width, tile[0]))
    result = fold.output(recording, (*grid, *input.channel_shape), FEWER_TILES)
    chunks = tiles_of(input, launch.tiling) if math.prod(grid) else []
    if len(chunks) > 1:
        raise ArgumentError("a member of this source is too large for one binding; set tile_size")
    results = fold.slots(result).bound(recording.device, math.prod(grid))
    _fold_tiles(recording, launch, launch.tiling, chunks, request, results)
    recording.spares.append(launch.kernels.plain)
    return result


def _fold_tiles(
    recording: Recording,
    launch: TileLaunch,
    tiling: Tiling,
    chunks: list[TiledChunk],
    request: Request,
    outputs: Mapping[str, Any],
) -> None:
    """Folds each tile. Its state goes to the collector or to a buffer, or becomes a result."""
    slots, first_slot = count_tiles(chunks), 0
    for chunk in chunks:
        job = {
            "iterations": tiling.iterations,
            "slots": slots,
            "tiles": chunk.grid,
            "first_slot": first_slot,
        }
        parts = list(split_grid(recording.device, chunk.grid, request.max_workgroups))
        for first, grid in parts:
            # Only the last dispatch has a collector.
            is_last = chunk is chunks[-1] and first == parts[-1][0]
            finishes = is_last if launch.collects else outputs["fold_results"] is not None
            placed = {"fold_job": {**job, "first_tile": first, "finishes": finishes}}
            kernel = launch.kernels.for_chunk(chunk)
            recording.dispatch(kernel, {**chunk.resources, **outputs, **placed}, grid)
        first_slot += math.prod(chunk.grid)
