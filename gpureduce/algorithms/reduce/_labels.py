"""Reductions with a result for each label. See kernels/reduce/labels.wesl for the method.

Tiles are taken in *rounds* of as many as there are tables. After each, the tables are merged into
the states that the earlier rounds left.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._tiling import Tiling, count_of, in_source_order, tiles_of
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
    Kernel,
    Proxy,
    Recording,
    check_bindable,
)

_BUCKETS = 512
_MOST_TABLES_BYTES = 128 << 20
_MOST_TABLES = 1 << 14
# Each of the workgroups that share a large table reads its whole tile.
_MOST_SHARERS = 64
# Clearing a table takes loop iterations, which lavapipe limits.
_MOST_THREAD_STATES = 1 << 14


@cached_on_device
def _stage(
    device: wgpu.GPUDevice, policy: Policy, form: Form, fold: Fold
) -> tuple[Tiling, list[Kernel]]:
    """The tiling of one trip, and the kernels for a window whose x is one axis, or several."""
    shape = fold.suited(policy.shape("labels", fold.state_words))
    # The buckets take workgroup memory too.
    roomy = attrs.evolve(fold, state_bytes=fold.state_bytes + 4 + _BUCKETS // 8)
    (width, height), _ = fitting_workgroup(device, shape.workgroup, roomy, Request())
    threads, block = width * height, (2, 2) if fold.in_order or shape.batch == 1 else shape.block
    tiling = Tiling.of(
        threads,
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
    return tiling, [Kernel("reduce/labels.wesl", code | tiling.walk(n)) for n in (False, True)]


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
    """For a part of an array, indices count from `origin`, and `result` may take the states."""
    policy, form = _table.policy_of(device), input.form
    fold, states = fold_of(device, op, form.element, form.channels), groups * input.planes
    layout = fold.layout.shaped((groups, *input.channel_shape))
    check_bindable(device, layout.byte_size, "the result", "ask for fewer groups")
    if not groups:
        return Recording([], layout)
    one_trip, kernels = _stage(device, policy, form, fold)
    shape = policy.shape("labels", fold.state_words)
    state_bytes, count = 4 * fold.state_words, count_of(input) * input.planes
    # Together the tables take less than the source would as 16-bit numbers.
    budget = min(2 * count, _MOST_TABLES_BYTES, binding_limit(device))
    fitting = max(min(budget // (states * state_bytes), _MOST_TABLES), 1)
    wanted = min(fitting, shape.fewest_tiles)
    trips = min(max(ceil_div(count, wanted * one_trip.capacity), 1), shape.max_stretch)
    tiling = in_source_order(_lengthened(one_trip, trips, input), input)
    windows = tiles_of(input, tiling, origin=origin)
    most = min(fitting, max(math.prod(window.grid) for window in windows))
    tables = partials(device, most * states * state_bytes, "tables")
    rounds = [
        (window, first, min(most, math.prod(window.grid) - first))
        for window in windows
        for first in range(0, math.prod(window.grid), most)
    ]
    carry: Proxy | None = (
        partials(device, states * state_bytes, "carry") if len(rounds) > 1 else None
    )
    carry = carry if finishes else result
    merge = merge_of(device, policy, fold, request, True)
    # Large tables are few, and one workgroup for each would leave most of a GPU idle.
    sharers = 1 if policy.is_cpu else min(max(shape.fewest_tiles // fitting, 1), _MOST_SHARERS)
    own_states = min(ceil_div(states, sharers), _MOST_THREAD_STATES * tiling.threads)
    job = {"trips": tiling.trips, "groups": groups, "lines": input.planes, "own_states": own_states}

    def dispatches() -> Iterator[Dispatch]:
        for number, (window, first, rows) in enumerate(rounds):
            placed = {**job, "tiles": window.grid, "first_tile": first}
            resources = {**window.resources, "labels_job": placed, "fold_partials": tables}
            grid = rows, ceil_div(states, own_states), 1
            yield Dispatch(kernels[window.is_nested], resources, grid)
            is_last = number == len(rounds) - 1
            into = Slots(
                result if is_last and finishes else None,
                carry,
                fold.slot_sizes,
                continued=states if number else 0,
            )
            yield from merge.dispatches(device, tables, rows, states, into)

    return Recording(list(dispatches()), layout)


def _lengthened(one_trip: Tiling, trips: int, input: Input) -> Tiling:
    """An image's tile is a column of patches, which must not be far taller than the image."""
    width, height = one_trip.tile
    if not one_trip.is_image:
        return attrs.evolve(one_trip, tile=(width * trips, 1), trips=trips)
    down = max(ceil_div(input.shape[-2], height), 1)
    trips = ceil_div(down, ceil_div(down, trips))
    return attrs.evolve(one_trip, tile=(width, height * trips), trips=trips)
