"""Reduces an array in host memory once, with results that need not fit on the GPU.

Results and states come back to the host as arrays of bytes, with one more axis for the bytes of
each. States are only ever combined on the GPU, by the operator itself.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axes
from gpureduce._boxes import Shape, box_shape
from gpureduce._reactive import Cell, reactive
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms._grouping import Along, Grouping
from gpureduce.algorithms._lines import Indexing, Lines
from gpureduce.algorithms.reduce._labels import reduce_by_label
from gpureduce.algorithms.reduce._lines import LineFolder
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.inputs import _host
from gpureduce.inputs._kinds import HOST_ARRAYS
from gpureduce.inputs._selection import Selection
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.reducers._properties import check_operator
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
    _OFFERS = ("axis", "by", "segments", "out")

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        # While this holds dispatches, a run computes only their part of the results.
        self._part: Cell[Any] = Cell(None)

    def _record(self, captures: Captures) -> Recording:
        if (part := self._part.get()) is None:
            return super()._record(captures)
        dispatches, layout, captures.resources = part
        return Recording(dispatches, layout)

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        return reduce(self.device, input, self._operator(input, captures), grouping, _REQUEST)

    def _folder(self, indexing: Indexing | None = None) -> tuple[LineFolder, Captures]:
        captures = Captures()
        input = self._settled(lambda: self._input(captures))
        op = self._operator(input, captures)
        self._grouping(input)  # Refuses properties that contradict each other.
        if input.form.is_image:
            lines = Lines.of(input, Along(self.axis))
            return LineFolder(self.device, lines, op, _REQUEST), captures
        # Reading in the order of memory spares a transposing copy, and a file its seeks.
        axes, order = Axes.of(input.shape, self.axis), input.memory_order
        if not op.commutative:
            reduced = iter(axes.reduced(range(len(order))))
            order = tuple(next(reduced) if axes.is_reduced[k] else k for k in order)
        axes = attrs.evolve(axes, order=order).with_kept_axis(input.planes)
        return LineFolder(self.device, Lines(input, axes, indexing), op, _REQUEST), captures

    def _computed(
        self, dispatches: Iterable[Dispatch], count: int, into: Slots, captures: Captures
    ) -> Bytes:
        layout = Layout(np.dtype(np.uint8), (count, into.slot_bytes))
        self._part.set((list(dispatches), layout, captures.resources))
        try:
            data: Bytes = super().reduce_sync()
        finally:
            self._part.set(None)
        return data

    def reduce_sync(self) -> Any:
        if any(each is not None for each in (self.by, self.segments, self.out)):
            return super().reduce_sync()
        folder, captures = self._folder()
        input = folder.lines.input
        shape = Axes.of(input.shape, self.axis).result_shape(self.keepdims)
        results = self._folded(folder, captures, finishes=True)
        return folder.fold.layout.shaped((*shape, *input.channel_shape)).decode(results)

    def decode(self, results: Bytes, shape: Shape) -> Any:
        folder = self._folder()[0]
        layout = folder.fold.layout.shaped((*shape, *folder.lines.input.channel_shape))
        return layout.decode(np.ascontiguousarray(results))

    def fold(self, indexing: Indexing, *, finishes: bool) -> Bytes:
        """A result or a state for each line of the source. `indexing` has a step for each axis."""
        folder, captures = self._folder(Indexing(indexing.first, (*indexing.steps, 0)))
        return self._folded(folder, captures, finishes)[..., 0, :]

    def fold_groups(self, origin: int, *, finishes: bool) -> Bytes:
        """A result or a state for each label. Indices count from `origin`."""
        folder, captures = self._folder()
        input, op, groups = folder.lines.input, folder.fold.op, self.groups
        assert groups is not None
        recording = reduce_by_label(
            self.device, input, op, groups, _REQUEST, origin=origin, finishes=finishes
        )
        return self._computed(recording.dispatches, groups, _slots(folder, finishes), captures)

    def _folded(self, folder: LineFolder, captures: Captures, finishes: bool) -> Bytes:
        into, axes = _slots(folder, finishes), folder.lines.axes
        folded = np.empty((*axes.result_shape(keepdims=False), into.slot_bytes), np.uint8)
        # Runs of results have their axes in the order of memory, and so has this view.
        kept = axes.kept(range(len(axes.shape)))
        in_order = folded.transpose(*np.argsort(np.argsort(kept)), -1)
        for _, results in folder.result_runs(into, _most_results(into)):
            shape, dispatches = box_shape(results), folder.run_dispatches(results, into)
            data = self._computed(dispatches, math.prod(shape), into, captures)
            in_order[results] = data.reshape(*shape, -1)
        return folded

    def merge(self, states: Sequence[Bytes], *, finishes: bool) -> Bytes:
        """Combines up to `MERGE_WIDTH` arrays of states of one shape, in their order."""
        folder, captures = self._folder()
        *shape, state_bytes = states[0].shape
        into = _slots(folder, finishes)
        rows = np.stack(states).reshape(len(states), math.prod(shape), state_bytes)
        merged = np.empty((rows.shape[1], into.slot_bytes), np.uint8)
        most = min(_most_results(into), _most_results(_slots(folder, finishes=False)))
        for start in range(0, len(merged), most):
            part = rows[:, start : start + most]
            count, source = part.shape[1], Constant(part.tobytes())
            dispatches = folder.merge.dispatches(self.device, source, len(states), count, into)
            merged[start : start + count] = self._computed(dispatches, count, into, captures)
        return merged.reshape(*shape, into.slot_bytes)


def _slots(folder: LineFolder, finishes: bool) -> Slots:
    return folder.slots(results=RESULT) if finishes else folder.slots(states=RESULT)


def _most_results(into: Slots) -> int:
    return max(_host.CHUNK_BYTES // MERGE_WIDTH // into.slot_bytes, 1)
