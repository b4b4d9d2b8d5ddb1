"""The reducer of buffers."""

from __future__ import annotations

import math
from typing import Any

import attrs

from gpureduce._boxes import row_major_steps
from gpureduce._checks import integer
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._code import Code
from gpureduce.gpu._dispatch import Step
from gpureduce.gpu._pipelines import Kernel
from gpureduce.reducers._axis_choice import Axes, array_shape, fitted
from gpureduce.reducers._axis_reducer import AlongAxes
from gpureduce.reducers._axis_stage import Target
from gpureduce.reducers._axis_view import View
from gpureduce.reducers._buffer_source import (
    BufferReader,
    ReadsBuffers,
    buffer_reading,
    check_buffer,
)
from gpureduce.reducers._launch import MAX_BLOCK, Request
from gpureduce.reducers._properties import prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.reducers._results import Layout, ResultLayout


@reactive
class BufferTiles(ReadsBuffers):
    """A buffer source, and the properties that shape its launch."""

    block_length: int | None = prop(integer(1, MAX_BLOCK))
    force_workgroup_length: int | None = prop(integer(1))
    force_max_workgroups: int | None = prop(integer(1))

    def _check_source(self, source: Any) -> None:
        check_buffer(source)

    @derived
    def _reader(self) -> BufferReader:
        return self._buffer_reader(self._source)

    @derived
    def _request(self) -> Request:
        block, threads = self.block_length, self.force_workgroup_length
        return Request(
            (threads, 1) if threads else None,
            (block, 1) if block else None,
            ("force_workgroup_length", "block_length"),
            max_workgroups=self.force_max_workgroups,
        )


@reactive
class ReduceBuffer(BufferTiles, AlongAxes, Reducer):
    """Reduces the numbers in a buffer to one value, or to one for each interleaved component.

    With a `shape`, the buffer is a row-major array, and `axis` and `keepdims` are as in NumPy.
    """

    shape: tuple[int, ...] | None = prop(array_shape)

    @derived
    def _axes(self) -> Axes:
        reader = self._buffer_reader(self._source)
        if self.shape is None:
            return Axes.of((reader.count,), self.axis)
        # A buffer is padded to whole words, which may leave a few small elements over.
        padding = 3 // (reader.dtype.itemsize * reader.components) if self.count is None else 0
        return Axes.of(fitted(self.shape, reader.count, padding), self.axis)

    @derived
    def _reader(self) -> BufferReader:
        return attrs.evolve(self._buffer_reader(self._source), count=math.prod(self._axes.shape))

    @derived
    def _layout(self) -> Layout:
        shape = self._axes.result_shape(self.keepdims) + self._reading.shape
        return ResultLayout(self._instance.result, shape)

    @derived
    def _number_code(self) -> Code:
        return buffer_reading(self.dtype, 1, self.device).code

    @derived
    def _steps(self) -> tuple[Step, ...]:
        if self._axes.results == 1:
            return self._whole_source_steps()
        _ = self._chosen_stage  # Read, so that `rebuilds` tells when a shape needs other kernels.
        return self._axis_steps

    @derived
    def _chosen_stage(self) -> frozenset[Kernel]:
        return frozenset(step.kernel for step in self._axis_steps)

    @derived
    def _axis_steps(self) -> tuple[Step, ...]:
        reader, given = self._reader, self._axes
        axes = Axes((*given.shape, reader.components), (*given.is_reduced, False))
        steps = row_major_steps(axes.reduced(axes.shape))
        view = View(reader.buffer, reader.dtype, reader.offset, axes, steps)
        return tuple(self._axis_stage.steps(view, Target(self._result_buffer, finishes=True)))
