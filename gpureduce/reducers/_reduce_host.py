"""Reduces an array in host memory once, with results that need not fit on the GPU.

Results and states come back to the host as arrays of bytes, with one more axis for the bytes of
each. States are only ever combined on the GPU, by the operator itself.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axes, axis_numbers
from gpureduce._boxes import Shape, box_shape
from gpureduce._checks import boolean
from gpureduce._reactive import Cell, reactive
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.reduce._lines import Indexing, Lines
from gpureduce.inputs import _host
from gpureduce.inputs._kinds import HOST_ARRAYS
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.reducers._properties import check_operator, prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import RESULT, Constant, Dispatch, Recording
from gpureduce.runtime._results import Layout

Bytes = np.ndarray[Any, np.dtype[np.uint8]]

# How many arrays of states are merged at once.
MERGE_WIDTH = 8
_REQUEST = Request(names=("the workgroup", "the block"))


@reactive
class ReduceHost(Reducer):
    _TAKES = (HOST_ARRAYS,)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    axis: int | tuple[int, ...] | None = prop(axis_numbers)
    keepdims: bool = prop(boolean, False)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        # Each run computes a part of the results.
        self._part: Cell[Any] = Cell(None)

    def _record(self, captures: Captures) -> Recording:
        dispatches, layout, captures.resources = self._part.get()
        return Recording(dispatches, layout)

    def _lines(self, indexing: Indexing | None = None) -> tuple[Lines, Axes, Captures]:
        captures = Captures()
        input, op = self._settled(lambda: (self._input(captures), self._typed("op", captures)))
        # Reading in the order of memory spares a transposing copy, and a file its seeks.
        axes, order = Axes.of(input.shape, self.axis), input.memory_order
        if not op.commutative:
            reduced = iter(axes.reduced(range(len(order))))
            order = tuple(next(reduced) if axes.is_reduced[k] else k for k in order)
        axes = attrs.evolve(axes, order=order).with_kept_axis(input.planes)
        return Lines(self.device, input, op, axes, _REQUEST, indexing), axes, captures

    def _computed(
        self, dispatches: Iterator[Dispatch], count: int, into: Slots, captures: Captures
    ) -> Bytes:
        layout = Layout(np.dtype(np.uint8), (count, into.slot_bytes))
        self._part.set((list(dispatches), layout, captures.resources))
        data: Bytes = super().reduce_sync()
        return data

    def reduce_sync(self) -> Any:
        lines, axes, captures = self._lines()
        shape = Axes.of(axes.shape[:-1], self.axis).result_shape(self.keepdims)
        results = self._folded(lines, axes, captures, finishes=True)
        return lines.fold.layout.shaped((*shape, *lines.channel_shape)).decode(results)

    def decode(self, results: Bytes, shape: Shape) -> Any:
        return self._lines()[0].fold.layout.shaped(shape).decode(np.ascontiguousarray(results))

    def fold(self, indexing: Indexing, *, finishes: bool) -> Bytes:
        """A result or a state for each line of the source. `indexing` has a step for each axis."""
        lines, axes, captures = self._lines(Indexing(indexing.first, (*indexing.steps, 0)))
        return self._folded(lines, axes, captures, finishes)[..., 0, :]

    def _folded(self, lines: Lines, axes: Axes, captures: Captures, finishes: bool) -> Bytes:
        into = lines.slots(RESULT, finishes=finishes)
        folded = np.empty((*axes.result_shape(keepdims=False), into.slot_bytes), np.uint8)
        in_order = folded.transpose(*np.argsort(np.argsort(axes.kept(range(len(axes.shape))))), -1)
        for results in lines.result_runs(into, _most_results(into)):
            shape = box_shape(results)
            data = self._computed(
                lines.run_dispatches(results, into), math.prod(shape), into, captures
            )
            in_order[results] = data.reshape(*shape, -1)
        return folded

    def merge(self, states: Sequence[Bytes], *, finishes: bool) -> Bytes:
        """Combines up to `MERGE_WIDTH` arrays of states of one shape, in their order."""
        (lines, _, captures), (*shape, state_bytes) = self._lines(), states[0].shape
        into = lines.slots(RESULT, finishes=finishes)
        rows = np.stack(states).reshape(len(states), math.prod(shape), state_bytes)
        merged = np.empty((rows.shape[1], into.slot_bytes), np.uint8)
        most = min(_most_results(into), _most_results(lines.slots(None, finishes=False)))
        for start in range(0, len(merged), most):
            part = rows[:, start : start + most]
            count, source = part.shape[1], Constant(part.tobytes())
            dispatches = lines.merge.dispatches(self.device, source, len(states), count, into)
            merged[start : start + count] = self._computed(dispatches, count, into, captures)
        return merged.reshape(*shape, into.slot_bytes)


def _most_results(into: Slots) -> int:
    return max(_host.CHUNK_BYTES // MERGE_WIDTH // into.slot_bytes, 1)
