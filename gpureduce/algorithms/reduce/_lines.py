"""Reductions with a result for each line. See `kernels/reduce/share.wesl` for the terms.

Results are taken in consecutive runs. Each window of a run leaves a row of states for each of its
tiles, and those rows are merged. Merging is itself such a reduction, of the rows' columns.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._axes import Axes
from gpureduce._boxes import (
    INDEX_RANGE,
    Box,
    Shape,
    box_shape,
    box_start,
    ceil_div,
    run_shape,
    runs,
    without_carries,
)
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._tiling import Tiling, trip_code
from gpureduce.algorithms.reduce._launch import fitting_workgroup
from gpureduce.algorithms.reduce._sharing import Habits, Sharing, share_out
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.gpu._device import binding_limit, cached_on_device
from gpureduce.inputs._input import Form, Input, Window
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import Dispatch, Kernel, split_grid

# Beyond this, a larger accumulator costs more in registers than wide loads or batches gain.
_SMALL_STATE_WORDS = 4
_MAX_WORKING_BYTES = 64 << 20


class Indexing(NamedTuple):
    """The index of an input's first element, and what a step along each of its axes adds."""

    first: int
    steps: Shape


@cached_on_device
def _habits(device: wgpu.GPUDevice, policy: Policy, fold: Fold, request: Request) -> Habits:
    shape = policy.shape("lines", fold.state_words)
    threads = math.prod(fitting_workgroup(device, shape.workgroup, fold, request)[0])
    # A quad of several channels has that many loads in flight already.
    batch = shape.batch if fold.channels == 1 else 1
    block = math.prod(request.block or shape.block)
    if request.block or policy.is_cpu:
        return Habits(threads, batch, block, block, 0, shape.fewest_tiles)
    longest = block * shape.max_stretch
    return Habits(threads, batch, block, longest, longest, shape.fewest_tiles)


def _kernel(code: Code, fold: Fold, habits: Habits, batch: int) -> Kernel:
    one_thread = Tiling(1, (habits.max_block, 1), batch, ceil_div(habits.max_block, 4 * batch))
    code |= fold.code | constants(WORKGROUP=habits.threads)
    return Kernel("reduce/lines.wesl", code | one_thread.code | trip_code(one_thread.trips))


def _dispatches(
    device: wgpu.GPUDevice,
    kernel: Kernel,
    sharing: Sharing,
    resources: Mapping[str, Any],
    into: Slots,
    request: Request,
    width: int = 1,
) -> Iterator[Dispatch]:
    """Each of the kernel's lines fills `width` slots."""
    outputs, first = into.bound(device, sharing.tiles * sharing.lines * width)
    job = sharing.job | {"first_slot": first // width, "finishes": into.finishes}
    for start, grid in split_grid(device, sharing.grid, request.max_workgroups):
        placed = {**job, "first_workgroup": start[:2]}
        yield Dispatch(kernel, {**resources, **outputs, "lines_job": placed}, grid)


@attrs.frozen(eq=False)
class Merge:
    fold: Fold
    request: Request
    habits: Habits
    kernel: Kernel

    def dispatches(
        self, device: wgpu.GPUDevice, states: Any, rows: int, count: int, into: Slots
    ) -> Iterator[Dispatch]:
        """Folds each column of `rows` × `count` states."""
        # Narrow strips: there is little to read, so latency is what counts.
        strip, layer = min(max(count // 64, 1), self.habits.strip), 0
        while True:
            habits = attrs.evolve(self.habits, strip=strip)
            sharing = share_out(count, rows, count, habits, self.fold.in_order, batch=habits.batch)
            size, layer = 4 * self.fold.state_words, layer + 1
            target = into
            if sharing.tiles > 1:
                target = Slots(partials(device, size * sharing.tiles * count, layer), size, False)
            resources = {"earlier_states": states}
            yield from _dispatches(device, self.kernel, sharing, resources, target, self.request)
            if target is into:
                return
            states, rows = target.buffer, sharing.tiles


@cached_on_device
def merge_of(device: wgpu.GPUDevice, policy: Policy, fold: Fold, request: Request) -> Merge:
    habits = _habits(device, policy, fold, attrs.evolve(request, block=None))
    batch = habits.batch if fold.state_words <= _SMALL_STATE_WORDS else 1
    habits = attrs.evolve(habits, batch=batch, block=min(habits.block, 16))
    if block := request.merge_block:
        # A thread takes at least a quad, so shorter blocks are spread over fewer threads.
        threads = max(habits.threads * min(block, 4) // 4, 1)
        habits = Habits(threads, 1, max(block, 4), max(block, 4), 0, habits.workgroups)
    code = flags("MERGING", TREE_LOOPS=policy.tree_loops) | mounted("walk", "walks/states.wesl")
    return Merge(fold, request, habits, _kernel(code, fold, habits, habits.batch))


@cached_on_device
def _line_kernel(
    device: wgpu.GPUDevice, form: Form, fold: Fold, habits: Habits, batch: int, is_nested: bool
) -> Kernel:
    across = fold.channels != form.channels
    code = form.code | mounted("walk", "walks/lines.wesl", Code())
    code |= flags("LINES", NESTED=is_nested, ACROSS=across)
    code |= flags(UNMASKED_TILES=form.job == "buffer" and not across)
    return _kernel(code, fold, habits, batch)


class _Read(NamedTuple):
    kernel: Kernel
    sharing: Sharing
    resources: Mapping[str, Any]
    width: int


class Lines:
    """Folds each line of an array. `axes` are those of its extents."""

    def __init__(
        self,
        device: wgpu.GPUDevice,
        input: Input,
        op: BinOp,
        axes: Axes,
        request: Request,
        indexing: Indexing | None = None,
    ) -> None:
        self._device, self._input, self._axes, self._request = device, input, axes, request
        self._policy = _table.policy_of(device)
        self._indexing = indexing or Indexing(0, axes.index_steps)
        self.fold = fold_of(device, op, input.form.element, input.form.channels)
        self.channel_shape = input.channel_shape
        self.merge = merge_of(device, self._policy, self.fold, request)
        largest = run_shape(axes.ordered(axes.shape), input.most)
        self._window = [largest[axes.order.index(k)] for k in range(len(largest))]

    def slots(self, buffer: Any, *, finishes: bool) -> Slots:
        result_bytes = self.fold.layout.dtype.itemsize * self.fold.channels
        return Slots(buffer, result_bytes if finishes else 4 * self.fold.state_words, finishes)

    def result_runs(self, into: Slots, most: int | None = None) -> Iterator[Box]:
        """Runs of results that fit in a binding, as their states do."""
        axes, room = self._axes, min(binding_limit(self._device) // 2, 1 << 30)
        if not axes.results:
            return iter(())
        length = min(math.prod(axes.kept(self._window)), room // into.slot_bytes, most or room)
        while length > 1:
            first_run = next(runs(axes.kept(axes.shape), length))
            count = math.prod(box_shape(first_run))
            rows = sum(read.sharing.tiles for read in self._reads(first_run, into))
            if rows == 1 or rows * count * 4 * self.fold.state_words <= min(
                room, _MAX_WORKING_BYTES
            ):
                break
            length = count // 2
        return runs(axes.kept(axes.shape), max(length, 1))

    def dispatches(self, into: Slots) -> Iterator[Dispatch]:
        for results in self.result_runs(into):
            yield from self.run_dispatches(results, into)
            into = into.after(math.prod(box_shape(results)))

    def run_dispatches(self, results: Box, into: Slots) -> Iterator[Dispatch]:
        device, count = self._device, math.prod(box_shape(results))
        reads = list(self._reads(results, into))
        rows = sum(read.sharing.tiles for read in reads)
        states = target = into
        if rows > 1:
            size = 4 * self.fold.state_words * rows * count
            states = target = self.slots(partials(device, size, "lines"), finishes=False)
        for kernel, sharing, resources, width in reads:
            yield from _dispatches(device, kernel, sharing, resources, target, self._request, width)
            target = target.after(sharing.tiles * count)
        if rows > 1:
            yield from self.merge.dispatches(device, states.buffer, rows, count, into)

    def _reads(self, results: Box, into: Slots) -> Iterator[_Read]:
        """All that goes into a run of results, in order. There is at least one."""
        axes, (first, steps) = self._axes, self._indexing
        places = math.prod(axes.reduced(self._window))
        if self._input.is_packed:
            places = max(self._input.most // math.prod(box_shape(results)), places)
        for run in runs(axes.reduced(axes.shape), places):
            for part in without_carries(run, axes.reduced(steps), first):
                yield self._read(Window(axes.joined(results, part), axes), into)

    def _read(self, window: Window, into: Slots) -> _Read:
        device, form, fold, axes = self._device, self._input.form, self.fold, self._axes
        placed, shape = self._input.place(window), box_shape(window.box)
        width, length = 1, math.prod(axes.reduced(shape))
        if (
            placed.comes_across
            and into.first % 4 == 0
            and fold.state_words <= _SMALL_STATE_WORDS
            and (fold.channels, self._request.workgroup) == (1, None)
        ):
            width, fold = 4, fold_of(device, fold.op, fold.element, 4)
        habits = _habits(device, self._policy, fold, self._request)
        is_aligned = 0 in placed.phases and length % 4 == 0 and form.job == "buffer"
        lines, side_by_side = math.prod(axes.kept(shape)) // width, placed.side_by_side // width
        sharing = share_out(lines, length, side_by_side, habits, fold.in_order, is_aligned)
        indices = window.strided([step % INDEX_RANGE for step in self._indexing.steps])
        high, low = divmod(
            self._indexing.first + box_start(window.box, self._indexing.steps), INDEX_RANGE
        )
        resources = {
            "walk.lines": {"aligned_quads": is_aligned, "index_high": high},
            "walk.strides": indices.uniform(low),
            **placed.named("source"),
        }
        is_nested = placed.is_nested or len(indices.x) > 1
        kernel = _line_kernel(device, form, fold, habits, sharing.batch, is_nested)
        return _Read(kernel, sharing, resources, width)
