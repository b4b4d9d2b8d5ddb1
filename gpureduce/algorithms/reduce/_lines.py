"""Reductions with a result for each *line*: each row, column or box of the source.

A long line is cut into tiles. Each tile of each chunk leaves a row of states, with one state for
each line, and those rows are then merged. Merging is itself such a reduction, along columns.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._axes import Axes
from gpureduce._boxes import Box, box_shape, ceil_div, row_major_steps
from gpureduce._memo import memoised
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._lines import ImageLines, Indexing, LineChunk, Lines
from gpureduce.algorithms._tiling import MOST_CHUNK_BYTES, Tiling, iteration_code
from gpureduce.algorithms.reduce._assignment import Assignment, LineLaunch, assign_threads
from gpureduce.algorithms.reduce._launch import fitting_workgroup
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted
from gpureduce.gpu._device import binding_limit
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import Kernel, Recording, Result

# Beyond this, a larger accumulator costs more in registers than wide loads or batches gain.
_SMALL_STATE_WORDS = 4
_MAX_WORKING_BYTES = 64 << 20


def _line_launch(
    device: wgpu.GPUDevice, policy: Policy, fold: Fold, request: Request, job: str
) -> LineLaunch:
    shape = fold.suited(policy.shape(job, fold.state_words))
    threads = math.prod(fitting_workgroup(device, shape.workgroup, fold, request)[0])
    # A quad of several channels has that many loads in flight already, so it needs no batch. But a
    # batch that checks no bounds also saves a heavy operator arithmetic: that took the stats of the
    # rows of 4K rgba8uint from 126 µs to 57 on an H100.
    unmasks = shape.unmasked == "batches"
    batch = shape.batch if fold.channels == 1 or unmasks else 1
    block = math.prod(request.block or shape.block)
    if request.block or policy.is_cpu:
        return LineLaunch(threads, batch, block, block, 0, shape.fewest_tiles)
    longest = block * shape.max_stretch
    return LineLaunch(threads, batch, block, longest, longest, shape.fewest_tiles, unmasks=unmasks)


def _kernel(code: ShaderParts, fold: Fold, launch: LineLaunch, batch: int) -> Kernel:
    one_thread = Tiling(1, (launch.max_block, 1), batch, ceil_div(launch.max_block, 4 * batch))
    code |= fold.code | constants(WORKGROUP=launch.threads)
    return Kernel(
        "reduce/lines.wesl", code | one_thread.code | iteration_code(one_thread.iterations)
    )


@attrs.frozen(eq=False)
class Merge:
    """Combines the rows of states that the tiles of earlier dispatches left."""

    fold: Fold
    request: Request
    launch: LineLaunch
    kernel: Kernel

    def record(self, states: Any, rows: int, count: int, recording: Recording, into: Slots) -> None:
        """Folds each column of `rows` × `count` states."""
        # Narrow strips: there is little to read, so latency is what counts.
        launch = attrs.evolve(self.launch, strip=min(max(count // 64, 1), self.launch.strip))
        while True:
            assignment = assign_threads(
                count, rows, count, launch, self.fold.in_order, batch=launch.batch
            )
            target, slots = into, assignment.tiles * count
            if assignment.tiles > 1:
                target = self.fold.slots(states=self.fold.states(recording, slots))
            resources = {"earlier_states": states, **target.bound(recording.device, slots)}
            assignment.record(recording, self.kernel, resources, self.request.max_workgroups)
            if target is into:
                return
            states, rows = target.states.buffer, assignment.tiles


@memoised
def merge_of(
    device: wgpu.GPUDevice, policy: Policy, fold: Fold, request: Request, job: str = "lines"
) -> Merge:
    launch = _line_launch(device, policy, fold, attrs.evolve(request, block=None), job)
    batch = launch.batch if fold.state_words <= _SMALL_STATE_WORDS else 1
    launch = attrs.evolve(launch, batch=batch, block=min(launch.block, 16))
    if block := request.merge_block:
        # A thread takes at least a quad, so shorter blocks are spread over fewer threads.
        threads = max(launch.threads * min(block, 4) // 4, 1)
        launch = LineLaunch(threads, 1, max(block, 4), max(block, 4), 0, launch.workgroups)
    code = flags("MERGING", TREE_LOOPS=policy.tree_loops)
    code |= mounted("walk", "walks/states.wesl")
    return Merge(fold, request, launch, _kernel(code, fold, launch, launch.batch))


class _Read(NamedTuple):
    kernel: Kernel
    assignment: Assignment
    resources: Mapping[str, Any]
    # How many lines the kernel folds as one: 4 if one load brings four neighbouring lines, else 1.
    width: int


class LineFolder:
    """Records the reduction of all lines of an input."""

    def __init__(self, device: wgpu.GPUDevice, lines: Lines, op: BinOp, request: Request) -> None:
        self._device, self.lines, self._request = device, lines, request
        signature = lines.input.signature
        self.fold = fold_of(device, op, signature.element, signature.channels)
        self._policy = _table.policy_for(
            device, signature.code.conditions | self.fold.code.conditions
        )
        self.merge = merge_of(device, self._policy, self.fold, request)

    def result_runs(self, slot_bytes: int, most: int | None = None) -> Iterator[tuple[int, Box]]:
        """Runs of results that are short enough to be bound, and to have their states bound."""
        room = min(binding_limit(self._device) // 2, MOST_CHUNK_BYTES)
        length = min(room // slot_bytes, most or room, self.lines.axes.results)
        while length > 1:
            _, first_run = next(self.lines.result_runs(length))
            count = math.prod(box_shape(first_run))
            rows = sum(read.assignment.tiles for read in self._reads(first_run, 0))
            if rows == 1 or rows * count * self.fold.stored_bytes <= min(room, _MAX_WORKING_BYTES):
                break
            length = count // 2
        return self.lines.result_runs(length)

    def record(self, recording: Recording, into: Slots) -> None:
        for first, results in self.result_runs(into.slot_bytes):
            self.record_run(results, recording, into.after(first))

    def record_run(self, results: Box, recording: Recording, into: Slots) -> None:
        count, reads = math.prod(box_shape(results)), self._reads(results, into.first)
        rows = sum(read.assignment.tiles for read in reads)
        target = into
        if rows > 1:
            target = self.fold.slots(states=self.fold.states(recording, rows * count))
        for kernel, assignment, resources, width in reads:
            resources = {**resources, **target.bound(self._device, assignment.tiles * count, width)}
            assignment.record(recording, kernel, resources, self._request.max_workgroups)
            target = target.after(assignment.tiles * count)
        if rows > 1:
            self.merge.record(target.states.buffer, rows, count, recording, into)

    def _reads(self, results: Box, first_slot: int) -> list[_Read]:
        lines, fold = self.lines, self.fold
        return [
            self._read(lines.walk(chunk, fold.in_order, fold.only_arithmetic), first_slot)
            for chunk in lines.chunks(results)
        ]

    def _read(self, walk: LineChunk, first_slot: int) -> _Read:
        device, fold, width = self._device, self.fold, 1
        if (
            walk.loads_across_lines
            and first_slot % 4 == 0
            and fold.state_words <= _SMALL_STATE_WORDS
            and not self.lines.input.signature.tuple_length
            and fold.channels == 1
            and self._request.workgroup is None
        ):
            # One load brings four neighbouring lines, which are folded as if they were channels.
            width, fold = 4, fold_of(device, fold.op, fold.element, 4)
        job = "boxes" if self.lines.input.signature.is_image else "lines"
        launch = _line_launch(device, self._policy, fold, self._request, job)
        lines, side_by_side = walk.lines // width, walk.side_by_side // width
        assignment = assign_threads(
            lines,
            walk.length,
            side_by_side,
            launch,
            fold.in_order,
            walk.in_quads,
            row_quads=walk.row_quads,
        )
        signature = self.lines.input.signature
        code = signature.code | walk.code | flags(ACROSS=width > 1)
        code |= flags(UNMASKED_TILES=signature.job == "buffer" and width == 1)
        code |= flags(UNMASKED_BATCHES=launch.unmasks and assignment.batch > 1)
        kernel = _kernel(code, fold, launch, assignment.batch)
        return _Read(kernel, assignment, walk.resources, width)


def reduce_row_by_row(recording: Recording, input: Input, op: BinOp) -> Result:
    """Reduces an image in source order: first each row, then the rows' states.

    A workgroup reads a strip of rows at full speed, which it cannot do with a piece of one row.
    """
    axes = Axes.of(input.shape, -1).with_kept_axis(1)
    rows = ImageLines(input, axes, Indexing(0, row_major_steps(input.extents)))
    folder = LineFolder(recording.device, rows, op, Request())
    fold = folder.fold
    states = fold.states(recording, axes.results)
    result = fold.output(recording, input.channel_shape)
    folder.record(recording, fold.slots(states=states))
    merge = merge_of(recording.device, recording.policy, fold, Request(), "row totals")
    merge.record(states, axes.results, 1, recording, fold.slots(result))
    return result
