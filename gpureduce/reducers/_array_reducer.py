"""Reduces arrays in host memory, a chunk at a time.

Results and states come back to the host as arrays of bytes, with one more axis for the bytes of
each. States are only ever combined on the GPU, by the operator itself.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import (
    Box,
    Shape,
    box_shape,
    box_start,
    row_major_steps,
    run_shape,
    runs,
)
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._device import check_running
from gpureduce.gpu._dispatch import Step, bind, record_pass
from gpureduce.gpu._readback import Staging
from gpureduce.reducers import _array_upload
from gpureduce.reducers._array_upload import HostArray, Progress, Uploader
from gpureduce.reducers._axis_choice import Axes
from gpureduce.reducers._axis_reducer import AlongAxes
from gpureduce.reducers._axis_stage import Target
from gpureduce.reducers._axis_view import View
from gpureduce.reducers._buffer_source import buffer_reading
from gpureduce.reducers._launch import Request
from gpureduce.reducers._results import ResultLayout
from gpureduce.reducers._stages import working_buffer
from gpureduce.reducers._tiling import Reading

Bytes = np.ndarray[Any, np.dtype[np.uint8]]

# How many rows of states are merged at once. The merges form a tree, so that a float sum's error
# grows with the logarithm of the number of chunks.
MERGE_WIDTH = 8
# A chunk holds this much of each of its lines, so that its states are small beside it.
_SHORTEST_PART_OF_LINE = 64


@attrs.frozen
class Indexing:
    """The index of an array's first element, and what a step along each reduced axis adds."""

    first: int
    steps: Shape


@reactive
class ReduceArray(AlongAxes):
    """`source` is a `HostArray`. It is read only while a method runs, so nothing is recorded."""

    def _check_source(self, source: Any) -> None:
        assert isinstance(source, HostArray)

    @derived
    def _reading(self) -> Reading:
        return buffer_reading(self.source.dtype, 1, self.device)

    @derived
    def _request(self) -> Request:
        return Request(names=("the workgroup", "the block"))

    def reduce_sync(self, progress: Progress | None = None) -> Any:
        axes = Axes.of(self.source.shape, self.axis)
        indexing = Indexing(0, row_major_steps(axes.reduced(axes.shape)))
        results = self.fold(indexing, finishes=True, progress=progress)
        return self.decode(results, axes.result_shape(self.keepdims))

    def decode(self, results: Bytes, shape: Shape) -> Any:
        data: Any = np.ascontiguousarray(results)
        return ResultLayout(self._instance.result, shape).decode(data)

    def fold(
        self, indexing: Indexing, *, finishes: bool, progress: Progress | None = None
    ) -> Bytes:
        """A result or a state for each line of the source."""
        check_running(self.device)
        array: HostArray = self.source
        axes = Axes.of(array.shape, self.axis)
        # Reading in the order of memory spares a transposing copy, and a file its seeks.
        order = array.memory_order
        if not self.op.commutative:
            order = _with_reduced_in_order(order, axes)
        uploader = Uploader(array, self.device)
        cut = _Cut(axes, order, uploader.capacity, self._most_results)
        kept_shape, done = axes.kept(axes.shape), 0
        folded = np.empty((*kept_shape, self._slot_bytes(finishes)), np.uint8)
        if not axes.results:
            return folded

        whole_lines = cut.parts_per_line == 1
        output = self._output(cut.results, finishes and whole_lines)
        steps = axes.joined([0] * len(kept_shape), indexing.steps)

        def submitted(box: Box) -> Staging:
            nonlocal done
            chunk = array.read(box).transpose(order)
            mask = uploader.upload(chunk)
            own = Axes(chunk.shape, cut.axes.is_reduced)
            own_steps = own.reduced([steps[k] for k in order])
            first = indexing.first + box_start(box, steps)
            view = View(uploader.values, array.dtype, 0, own, own_steps, first, mask)
            staging = self._submit_steps(self._axis_stage.steps(view, output), output, own.results)
            done += chunk.size
            if progress:
                progress(done)
            return staging

        chunks = _one_ahead(map(submitted, cut.boxes()))
        in_order = folded.transpose(*np.argsort(np.argsort(cut.axes.kept(order))), -1)
        for results in cut.result_runs():
            count = math.prod(box_shape(results))
            parts = (_taken(each, count) for each in itertools.islice(chunks, cut.parts_per_line))
            total = next(parts) if whole_lines else self._merge_all(parts, finishes)
            in_order[results] = total.reshape(*box_shape(results), -1)
        return folded

    def merge(self, states: Sequence[Bytes], *, finishes: bool) -> Bytes:
        """Combines up to `MERGE_WIDTH` arrays of states of one shape, in their order."""
        stage, shape = self._axis_stage, states[0].shape[:-1]
        rows = np.stack(states).reshape(len(states), math.prod(shape), stage.state_bytes)
        merged = np.empty((rows.shape[1], self._slot_bytes(finishes)), np.uint8)
        for start in range(0, len(merged), self._most_results):
            part = np.ascontiguousarray(rows[:, start : start + self._most_results])
            count = part.shape[1]
            source = self.device.create_buffer_with_data(data=part, usage=wgpu.BufferUsage.STORAGE)
            output = self._output(count, finishes)
            steps = stage.merge_steps(source, len(states), count, output)
            merged[start : start + count] = _taken(self._submit_steps(steps, output, count), count)
        return merged.reshape(*shape, merged.shape[-1])

    def _merge_all(self, parts: Iterable[Bytes], finishes: bool) -> Bytes:
        """Each level holds what came before the level below it."""
        levels: list[list[Bytes]] = []
        for carried in parts:
            for level in levels:
                if len(level) < MERGE_WIDTH - 1:
                    level.append(carried)
                    break
                carried, level[:] = self.merge([*level, carried], finishes=False), []
            else:
                levels.append([carried])
        later: list[Bytes] = []
        for level in filter(None, levels):
            later = [self.merge(level + later, finishes=finishes and level is levels[-1])]
        return later[0]

    @property
    def _most_results(self) -> int:
        largest = max(self._axis_stage.state_bytes, self._axis_stage.result_bytes)
        return max(_array_upload.CHUNK_BYTES // MERGE_WIDTH // largest, 1)

    def _slot_bytes(self, finishes: bool) -> int:
        return self._axis_stage.result_bytes if finishes else self._axis_stage.state_bytes

    def _output(self, count: int, finishes: bool) -> Target:
        size = count * self._slot_bytes(finishes)
        return Target(working_buffer(self.device, size, "the results of a chunk"), finishes)

    def _submit_steps(self, steps: Iterable[Step], output: Target, count: int) -> Staging:
        encoder = self.device.create_command_encoder()
        record_pass(encoder, [bind(self.device, step) for step in steps], self.label)
        staging = Staging(self.device, count * self._slot_bytes(output.finishes))
        staging.submit(encoder, output.buffer)
        return staging


class _Cut:
    """Cuts an array into chunks: runs of results, and for each, runs of its lines' places.

    `axes` and the runs have the array's axes in `order`, and the boxes have them as they are.
    """

    def __init__(self, axes: Axes, order: Shape, capacity: int, most_results: int) -> None:
        self._order = order
        shape, is_reduced = (tuple(each[k] for k in order) for each in attrs.astuple(axes))
        self.axes = axes = Axes(shape, is_reduced)
        consecutive = math.prod(axes.kept(run_shape(shape, capacity)))
        shortest_part = max(min(axes.line_length, _SHORTEST_PART_OF_LINE), 1)
        most = min(consecutive, capacity // shortest_part) if axes.line_length else most_results
        self.results = math.prod(run_shape(axes.kept(shape), min(most, most_results)))
        self._places = capacity // self.results
        self.parts_per_line = sum(1 for _ in runs(axes.reduced(shape), self._places))

    def result_runs(self) -> Iterator[Box]:
        return runs(self.axes.kept(self.axes.shape), self.results)

    def boxes(self) -> Iterator[Box]:
        axes, back = self.axes, np.argsort(self._order)
        for results in self.result_runs():
            for places in runs(axes.reduced(axes.shape), self._places):
                box = axes.joined(results, places)
                yield tuple(box[k] for k in back)


def _with_reduced_in_order(order: Shape, axes: Axes) -> Shape:
    reduced = iter(axes.reduced(range(len(order))))
    return tuple(next(reduced) if axes.is_reduced[k] else k for k in order)


def _one_ahead(submitted: Iterable[Staging]) -> Iterator[Staging]:
    """Lets the host prepare each chunk while the GPU works on the one before."""
    for earlier, _ in itertools.pairwise(itertools.chain(submitted, [None])):
        assert earlier is not None
        yield earlier


def _taken(staging: Staging, count: int) -> Bytes:
    return np.frombuffer(staging.take(), np.uint8).reshape(count, -1)
