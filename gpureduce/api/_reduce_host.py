"""Reduces an array in host memory once, with results that need not fit on the GPU.

Results and states come back to the host as arrays of bytes, with one more axis for the bytes of
each. States are only ever combined on the GPU, by the operator itself.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axes
from gpureduce._boxes import Shape, box_end, box_shape, whole_box
from gpureduce._reactive import Cell
from gpureduce._typing import Bytes
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._lines import Indexing, Lines
from gpureduce.algorithms._privatised import MAX_ELEMENTS
from gpureduce.algorithms.reduce._by_key import reduce_by_key
from gpureduce.algorithms.reduce._lines import LineFolder
from gpureduce.api._declaring import with_properties
from gpureduce.api._properties import GroupedInWindows
from gpureduce.api._reducer import Reducer
from gpureduce.groups._kinds import Along
from gpureduce.inputs import _host
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._kinds import HOST_ARRAYS
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.outputs._slots import Slots
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._proxies import ConstantBuffer
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._results import Layout

# How many arrays of states are merged at once.
MERGE_WIDTH = 8
_REQUEST = Request(names=("the workgroup", "the block"))


@with_properties
class ReduceHost(GroupedInWindows, Reducer[Any]):
    """The reducer behind `gr.reduce` of a host array, and behind each chunk of a Dask array."""

    _TAKES = (HOST_ARRAYS,)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        # A recording and its captures, for one part of the results. A run uses it if it is set.
        self._part: Cell[Any] = Cell(None)

    def _record(self, captures: Captures) -> Recording:
        if (part := self._part.get()) is None:
            return super()._record(captures)
        recording: Recording = part[0]
        vars(captures).update(vars(part[1]))
        return recording

    @property
    def _request(self) -> Request:
        return _REQUEST

    def _folder(self, indexing: Indexing | None = None) -> tuple[LineFolder, Captures]:
        captures = Captures()
        input = self._settled(lambda: self._input(captures))
        op = self._operator(input, captures)
        self._grouped(input)  # Refuses properties that contradict each other.
        if input.signature.is_image:
            lines = Lines.of(input, Along.of(input.shape, self._meaning("axis")))
            return LineFolder(self.device, lines, op, _REQUEST), captures
        # Reading in the order of memory spares a transposing copy, and a file its seeks.
        axes, order = Axes.of(input.shape, self._meaning("axis")), input.memory_order
        if not op.commutative:
            reduced = iter(axes.reduced(range(len(order))))
            order = tuple(next(reduced) if axes.is_reduced[k] else k for k in order)
        axes = attrs.evolve(axes, order=order).with_kept_axis(input.planes)
        return LineFolder(self.device, Lines(input, axes, indexing), op, _REQUEST), captures

    def _computed(
        self,
        fold: Fold,
        count: int,
        finishes: bool,
        captures: Captures,
        record: Callable[[Recording, Slots], None],
    ) -> Bytes:
        """Runs what `record` adds to a recording, and gives the bytes of its `count` slots."""
        recording = captures.begin(self.device)
        if finishes:
            result = fold.output(recording, (count, fold.channels))
            record(recording, fold.slots(result))
            result = result.decoded_by(lambda _: np.asarray)
        else:
            result = recording.output(Layout(np.dtype(np.uint8), (count, fold.stored_bytes)))
            record(recording, fold.slots(states=result.buffer))
        self._part.set((recording.finish(result), captures))
        try:
            data: Bytes = super().reduce_sync()
        finally:
            self._part.set(None)
        return np.frombuffer(data, np.uint8).reshape(count, _slot_bytes(fold, finishes))

    def reduce_sync(self) -> Any:
        others = self.tile_size, self.by, self.segments, self.regions, self.window, self.out
        if any(each is not None for each in others):
            return super().reduce_sync()
        folder, captures = self._folder()
        input = folder.lines.input
        if isinstance(input, SelectedInput) and input.slices():
            return super().reduce_sync()
        shape = Axes.of(input.shape, self._meaning("axis")).result_shape(self.keepdims)
        results = self._folded(folder, captures, finishes=True)
        return _host_layout(folder.fold).shaped((*shape, *input.channel_shape)).decode(results)

    def decode(self, results: Bytes, shape: Shape) -> Any:
        folder = self._folder()[0]
        layout = _host_layout(folder.fold).shaped((*shape, *folder.lines.input.channel_shape))
        return layout.decode(np.ascontiguousarray(results))

    def fold(self, indexing: Indexing, *, finishes: bool) -> Bytes:
        """A result or a state for each line of the source. `indexing` has a step for each axis."""
        folder, captures = self._folder(Indexing(indexing.first, (*indexing.steps, 0)))
        return self._folded(folder, captures, finishes)[..., 0, :]

    def fold_groups(self, indexing: Indexing, *, finishes: bool) -> Bytes:
        """A result or a state for each group of `by`. Indices past 32 bits must be consecutive."""
        captures = Captures()
        input, groups = self._settled(lambda: self._grouped(self._input(captures)))
        signature, origin = input.signature, indexing.first
        op = self._operator(input, captures)
        fold = fold_of(self.device, op, signature.element, signature.channels)
        if not groups.count:
            return np.empty((*groups.shape, _slot_bytes(fold, finishes)), np.uint8)
        last = origin + box_end(whole_box(input.shape), indexing.steps)
        if fold.traits.reads_index and last < MAX_ELEMENTS:
            index = SideInput(
                "index", (PositionInput.of(input.shape, indexing.steps, origin),), "{0}"
            )
            input, origin = input.beside(index, without=("index",)), 0

        def record(recording: Recording, into: Slots) -> None:
            reduce_by_key(recording, input, fold, groups.count, into, origin)

        folded = self._computed(fold, groups.count, finishes, captures, record)
        return folded.reshape(*groups.shape, -1)

    def _folded(self, folder: LineFolder, captures: Captures, finishes: bool) -> Bytes:
        fold, axes = folder.fold, folder.lines.axes
        slot_bytes = _slot_bytes(fold, finishes)
        folded = np.empty((*axes.result_shape(keepdims=False), slot_bytes), np.uint8)
        # Runs of results have their axes in the order of memory, and so has this view.
        kept = axes.kept(range(len(axes.shape)))
        in_order = folded.transpose(*np.argsort(np.argsort(kept)), -1)
        for _, results in folder.result_runs(slot_bytes, _most_results(slot_bytes)):
            shape, record = box_shape(results), functools.partial(folder.record_run, results)
            data = self._computed(fold, math.prod(shape), finishes, captures, record)
            in_order[results] = data.reshape(*shape, -1)
        return folded

    def merge(self, states: Sequence[Bytes], *, finishes: bool) -> Bytes:
        """Combines up to `MERGE_WIDTH` arrays of states of one shape, in their order."""
        folder, captures = self._folder()
        *shape, state_bytes = states[0].shape
        slot_bytes = _slot_bytes(folder.fold, finishes)
        rows = [each.reshape(math.prod(shape), state_bytes) for each in states]
        merged = np.empty((math.prod(shape), slot_bytes), np.uint8)
        most = _most_results(max(slot_bytes, state_bytes))
        for start in range(0, len(merged), most):
            count = min(len(merged) - start, most)
            data = b"".join(np.ascontiguousarray(row[start : start + count]).data for row in rows)
            record = functools.partial(
                folder.merge.record, ConstantBuffer(data), len(states), count
            )
            merged[start : start + count] = self._computed(
                folder.fold, count, finishes, captures, record
            )
        return merged.reshape(*shape, slot_bytes)


def _host_layout(fold: Fold) -> Layout:
    return fold.host_layout or fold.layout


def _slot_bytes(fold: Fold, finishes: bool) -> int:
    return _host_layout(fold).dtype.itemsize * fold.channels if finishes else fold.stored_bytes


def _most_results(slot_bytes: int) -> int:
    return max(_host.CHUNK_BYTES // MERGE_WIDTH // slot_bytes, 1)
