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
    split_grid,
)

# For a table that is not in workgroup memory.
_BUCKETS = 256
# A larger table leaves room for too few workgroups at once.
_MOST_SMALL_TABLE_BYTES = 32 << 10
_MOST_TABLES_BYTES = 128 << 20
_MOST_TABLES = 1 << 14
# Each of the workgroups that share a large table reads its whole tile.
_MOST_SHARERS = 64
_CLEARING_THREADS = 128


@attrs.frozen(eq=False)
class _Stage:
    tiling: Tiling
    # For a window whose x is one axis, and for one whose x is several.
    kernels: tuple[Kernel, Kernel]
    # None if the tables are in workgroup memory.
    clear: Kernel | None


@cached_on_device
def _stage(device: wgpu.GPUDevice, policy: Policy, form: Form, fold: Fold, room: int) -> _Stage:
    """A table has up to `room` states."""
    shape = fold.suited(policy.shape("labels", fold.state_words))
    # The buckets take workgroup memory too.
    roomy = attrs.evolve(fold, state_bytes=2 * fold.state_bytes + 64)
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
    free = device.limits["max-compute-workgroup-storage-size"] - threads * fold.state_bytes - 64
    table_bytes = room * (fold.state_bytes + 4 * ceil_div(threads, 32))
    is_small = table_bytes <= min(free, _MOST_SMALL_TABLE_BYTES)
    code = form.code | fold.code | constants(BUCKETS=room if is_small else _BUCKETS)
    code |= flags(SMALL_TABLE=is_small, UNMASKED_TILES=form.job == "buffer")
    # Neighbours in an array tend to share a label.
    code |= flags(ADJOINING_QUADS=not form.is_image)
    plain, nested = (
        Kernel("reduce/labels.wesl", code | tiling.walk(each)) for each in (False, True)
    )
    clear = Kernel("reduce/clear.wesl", fold.code | constants(THREADS=_CLEARING_THREADS))
    return _Stage(tiling, (plain, nested), None if is_small else clear)


def reduce_by_label(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    groups: int,
    request: Request,
    result: Proxy = RESULT,
) -> Recording:
    policy, form = _table.policy_of(device), input.form
    fold, states = fold_of(device, op, form.element, form.channels), groups * input.planes
    layout = fold.layout.shaped((groups, *input.channel_shape))
    check_bindable(device, layout.byte_size, "the result", "ask for fewer groups")
    if not groups:
        return Recording([], layout)
    # Rounded up, so that most changes of the number of groups compile nothing.
    room = min(ceil_div(states, 64) * 64, _MOST_SMALL_TABLE_BYTES)
    stage = _stage(device, policy, form, fold, room)
    shape = policy.shape("labels", fold.state_words)
    state_bytes, count = 4 * fold.state_words, count_of(input) * input.planes
    # Together the tables take less than the source would as 16-bit numbers.
    budget = min(2 * count, _MOST_TABLES_BYTES, binding_limit(device))
    most = max(min(budget // (states * state_bytes), _MOST_TABLES), 1)
    wanted = min(most, shape.fewest_tiles)
    trips = min(max(ceil_div(count, wanted * stage.tiling.capacity), 1), shape.max_stretch)
    tiling = in_source_order(_lengthened(stage.tiling, trips, input), input)
    windows = tiles_of(input, tiling)
    most = min(most, max(math.prod(window.grid) for window in windows))
    tables = partials(device, most * states * state_bytes, "tables")
    rounds = [
        (window, first, min(most, math.prod(window.grid) - first))
        for window in windows
        for first in range(0, math.prod(window.grid), most)
    ]
    carry = partials(device, states * state_bytes, "carry") if len(rounds) > 1 else None
    merge = merge_of(device, policy, fold, request, True)
    sharers = min(shape.fewest_tiles // most, _MOST_SHARERS) if stage.clear else 1
    own_states = ceil_div(states, 1 if policy.is_cpu else max(sharers, 1))

    def dispatches() -> Iterator[Dispatch]:
        for number, (window, first, rows) in enumerate(rounds):
            if stage.clear:
                grid = ceil_div(rows * states, _CLEARING_THREADS), 1, 1
                for start, part in split_grid(device, grid):
                    clear_job = {"first_workgroup": start[0], "slots": rows * states}
                    yield Dispatch(
                        stage.clear, {"fold_partials": tables, "clear_job": clear_job}, part
                    )
            job = {"tiles": window.grid, "first_tile": first, "trips": tiling.trips}
            own = {
                "labels_job": {
                    **job,
                    "groups": groups,
                    "lines": input.planes,
                    "own_states": own_states,
                },
                "fold_partials": tables,
            }
            grid = rows, ceil_div(states, own_states), 1
            yield Dispatch(stage.kernels[window.is_nested], {**window.resources, **own}, grid)
            is_last = number == len(rounds) - 1
            into = Slots(
                result if is_last else None,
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
