"""Reductions with a result for each label. See kernels/reduce/labels.wesl for the method.

Each tile is folded into a table of its own. Memory limits the number of tables, so tiles are taken
in *waves* of as many as there are tables. After each wave, the tables are merged into the states
that the earlier waves left.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._tiling import (
    Tiles,
    Tiling,
    WindowKernels,
    count_of,
    in_source_order,
    tiles_of,
)
from gpureduce.algorithms.reduce._label_totals import tally_labels
from gpureduce.algorithms.reduce._launch import fitting_workgroup
from gpureduce.algorithms.reduce._lines import merge_of
from gpureduce.gpu._code import constants, flags
from gpureduce.gpu._device import binding_limit, cached_on_device
from gpureduce.inputs._input import Form, Input
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import (
    RESULT,
    Dispatch,
    Proxy,
    Recording,
    check_bindable,
)

_BUCKETS = 512
# Each of a thread's elements may take a turn, and a table adds the turns one after another. With
# more, the rounding errors of equal floats can pass the bound on a sum.
_MOST_TURNS = 128
_MOST_TABLES_BYTES = 128 << 20
_MOST_TABLES = 1 << 14
# Several workgroups may each fill a part of a large table, but each must read the whole tile.
_MOST_READERS = 64
# Clearing a table takes loop iterations, which lavapipe limits.
_MOST_THREAD_STATES = 1 << 14


@cached_on_device
def _stage(
    device: wgpu.GPUDevice, policy: Policy, form: Form, fold: Fold
) -> tuple[Tiling, WindowKernels]:
    """The tiling of one trip, and the kernels, which serve any number of trips."""
    shape = fold.suited(policy.shape("labels", fold.state_words))
    # The buckets take workgroup memory too.
    roomy = attrs.evolve(fold, state_bytes=fold.state_bytes + 4 + _BUCKETS // 8)
    (width, height), _ = fitting_workgroup(device, shape.workgroup, roomy, Request())
    block = (2, 2) if fold.in_order or shape.batch == 1 else shape.block
    tiling = Tiling.of(
        width * height,
        (block[0] * width, block[1] * height),
        shape.batch,
        is_image=form.is_image,
        in_order=fold.in_order,
        square_quads=form.gathers[fold.only_arithmetic] and not fold.in_order,
        patch=(width, height),
    )
    code = form.code | fold.code | constants(BUCKETS=_BUCKETS)
    # Neighbours in an array tend to share a label.
    code |= flags(ADJOINING_QUADS=not form.is_image, UNMASKED_TILES=form.job == "buffer")
    return tiling, tiling.kernels("reduce/labels.wesl", code)


def reduce_by_label(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    groups: int,
    request: Request,
    result: Proxy = RESULT,
    *,
    origin: int = 0,
    finishes: bool = True,
) -> Recording:
    """A result for each of `groups` labels.

    For one chunk of a larger array, `origin` is the index of its first element. Unless it
    `finishes`, `result` gets the states, to be merged with those of other chunks.
    """
    policy, form = _table.policy_of(device), input.form
    fold = fold_of(device, op, form.element, form.channels)
    layout = fold.layout.shaped((groups, *input.channel_shape))
    check_bindable(device, layout.byte_size, "the result", "ask for fewer groups")
    if not groups:
        return Recording([], layout)
    whole = Slots(result if finishes else None, None if finishes else result, fold.slot_sizes)
    if tallied := tally_labels(device, input, fold, groups, whole):
        return Recording(tallied, layout)
    one_trip, kernels = _stage(device, policy, form, fold)
    shape = policy.shape("labels", fold.state_words)
    elements = count_of(input) * input.planes
    table_states = groups * input.planes
    table_bytes = table_states * fold.stored_bytes
    most_tables = _most_tables(device, elements, table_bytes)

    all_trips = ceil_div(elements, one_trip.capacity)
    trips = min(ceil_div(all_trips, shape.fewest_tiles), _MOST_TURNS // (4 * one_trip.batch))
    # Where memory allows only few tables, longer tiles save waves.
    trips = min(max(trips, ceil_div(all_trips, most_tables), 1), shape.max_stretch)
    tiling = in_source_order(_lengthened(one_trip, trips, input), input)
    waves = list(_waves(tiles_of(input, tiling, origin=origin), most_tables))

    tables = partials(device, max(wave.tiles for wave in waves) * table_bytes, "tables")
    carry: Proxy | None = None
    if not finishes:
        carry = result
    elif len(waves) > 1:
        carry = partials(device, table_bytes, "carry")
    merge = merge_of(device, policy, fold, request, True)

    # Large tables are few, and one workgroup for each would leave most of a GPU idle.
    readers = 1 if policy.is_cpu else min(max(shape.fewest_tiles // most_tables, 1), _MOST_READERS)
    own_states = min(ceil_div(table_states, readers), _MOST_THREAD_STATES * tiling.threads)
    job = {"trips": tiling.trips, "groups": groups, "lines": input.planes, "own_states": own_states}

    dispatches = []
    for wave in waves:
        placed = {**job, "tiles": wave.window.grid, "first_tile": wave.first_tile}
        resources = {**wave.window.resources, "labels_job": placed, "fold_partials": tables}
        grid = wave.tiles, ceil_div(table_states, own_states), 1
        dispatches.append(Dispatch(kernels.for_window(wave.window), resources, grid))
        results = result if finishes and wave is waves[-1] else None
        continued = 0 if wave is waves[0] else table_states
        into = Slots(results, carry, fold.slot_sizes, continued=continued)
        dispatches += merge.dispatches(device, tables, wave.tiles, table_states, into)
    return Recording(dispatches, layout)


def _most_tables(device: wgpu.GPUDevice, elements: int, table_bytes: int) -> int:
    """Together the tables take less memory than the source would as 16-bit numbers."""
    budget = min(2 * elements, _MOST_TABLES_BYTES, binding_limit(device))
    return max(min(budget // table_bytes, _MOST_TABLES), 1)


class _Wave(NamedTuple):
    window: Tiles
    first_tile: int
    tiles: int


def _waves(windows: list[Tiles], most_tables: int) -> Iterator[_Wave]:
    for window in windows:
        tiles = math.prod(window.grid)
        for first in range(0, tiles, most_tables):
            yield _Wave(window, first, min(most_tables, tiles - first))


def _lengthened(one_trip: Tiling, trips: int, input: Input) -> Tiling:
    """The tiling with up to `trips` trips. An image's tiles grow down, and share its height."""
    width, height = one_trip.tile
    if not one_trip.is_image:
        return attrs.evolve(one_trip, tile=(width * trips, 1), trips=trips)
    down = max(ceil_div(input.shape[-2], height), 1)
    trips = ceil_div(down, ceil_div(down, trips))
    return attrs.evolve(one_trip, tile=(width, height * trips), trips=trips)
