"""Values that a plan reads back from the GPU, to print them."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Sequence
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.api._work import Work
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._guards import check_usage, describe
from gpureduce.inputs._array import facts_of
from gpureduce.ops._elements import element_dtype
from gpureduce.plan._batch import guard_of
from gpureduce.plan._execution import Event, Execution
from gpureduce.plan._text import MOST_SHOWN, PREVIEW_LENGTH, Preview, fitted_shape
from gpureduce.plan._values import Value, sample_of, value_of
from gpureduce.plan._work_steps import checked_for
from gpureduce.runtime._array import Array, counted_rows, filled_part


@attrs.frozen
class _Request:
    where: Slice
    decode: Callable[[bytearray], Any]


class _BufferReadout:
    def __init__(self, device: wgpu.GPUDevice, buffer: Any, dtype: Any) -> None:
        if not isinstance(buffer, wgpu.GPUBuffer):
            raise ArgumentTypeError(f"expected a GPUBuffer, not {buffer!r}")
        check_usage(buffer, "COPY_SRC")
        self.dtype = element_dtype(
            facts_of(buffer).get("dtype", np.float32) if dtype is None else dtype, "dtype"
        )
        self._buffer, self._guard = buffer, guard_of(device, [buffer])
        # Copies move whole words.
        self._length: int = (buffer.size - buffer.size % 4) // self.dtype.itemsize

    def request(self, execution: Execution) -> _Request:
        raise NotImplementedError

    def _numbers(
        self, execution: Execution, first: int, count: int, finish: Callable[[Any], Any]
    ) -> _Request:
        execution.batch.uses(self._guard)
        start = first * self.dtype.itemsize
        lead, size = start % 4, start % 4 + count * self.dtype.itemsize
        where = Slice(self._buffer, start - lead, size + -size % 4)
        return _Request(where, lambda data: finish(np.frombuffer(data, self.dtype, count, lead)))


class Element(_BufferReadout):
    """One number of a buffer, as it is at that point of the plan."""

    def __init__(
        self, device: wgpu.GPUDevice, buffer: Any, index: Any = 0, dtype: Any = None
    ) -> None:
        super().__init__(device, buffer, dtype)
        if not isinstance(sample_of(index), int | np.integer):
            raise ArgumentTypeError(f"an index is an integer or a loop variable, not {index!r}")
        self.index = index if isinstance(index, Value) else self._checked(int(index))

    def _checked(self, index: int) -> int:
        if not -self._length <= index < self._length:
            raise ArgumentError(
                f"index {index} is outside {describe(self._buffer)}, "
                f"which has {self._length} {self.dtype} elements"
            )
        return index % self._length

    def request(self, execution: Execution) -> _Request:
        index = self._checked(value_of(self.index, execution.known))
        return self._numbers(execution, index, 1, lambda numbers: numbers[0])


class Contents(_BufferReadout):
    """The start of a buffer as an array. Of a large one, only what a preview shows is read."""

    def __init__(
        self, device: wgpu.GPUDevice, buffer: Any, shape: tuple[int, ...] | None, dtype: Any
    ) -> None:
        super().__init__(device, buffer, dtype)
        whole = () if self._length == 1 else (self._length,)
        self._shape = whole if shape is None else fitted_shape(shape, self._length)

    def request(self, execution: Execution) -> _Request:
        shape, count = self._shape, math.prod(self._shape)
        if count > MOST_SHOWN:
            return self._numbers(execution, 0, PREVIEW_LENGTH, lambda first: Preview(shape, first))
        return self._numbers(execution, 0, count, lambda numbers: numbers.reshape(shape))


@attrs.frozen
class ArrayElement:
    """One element of an `Array`, by its flat index."""

    array: Array
    index: Any


def _array_request(array: Array, execution: Execution) -> _Request:
    view = array._view()
    check_usage(view.buffer, "COPY_SRC")
    execution.batch.uses(guard_of(execution.batch.device, [view.buffer]))
    if counted := counted_rows(view.buffer, view.offset):
        whole = Slice(view.buffer, 0, view.buffer.size)
        return _Request(whole, lambda data: filled_part(view, counted[1], data)[()])
    start, end = view.offset - view.offset % 4, view.offset + view.span
    where = Slice(view.buffer, start, end + -end % 4 - start if view.size else 0)
    return _Request(where, lambda data: view.within(data, start)[()])


def _request_for(value: Any, execution: Execution) -> _Request | None:
    if isinstance(value, Work):
        readout = checked_for(execution.batch, value, value._use()).bound.readout
        assert readout is not None
        return _Request(Slice(readout[0], 0, readout[0].size), readout[1].decode)
    if isinstance(value, Array):
        return _array_request(value, execution)
    if isinstance(value, ArrayElement):
        return _array_request(
            value.array.reshape(-1)[value_of(value.index, execution.known)], execution
        )
    return value.request(execution) if isinstance(value, _BufferReadout) else None


def resolve(values: Sequence[Any], execution: Execution) -> Generator[Event, None, list[Any]]:
    """What each value is now. Those on the GPU come back together, and only they cause a wait."""
    requests = [_request_for(value, execution) for value in values]
    slices = [request.where for request in requests if request and request.where.size]
    data = (yield from execution.read(slices)) if slices else bytearray()
    resolved, position = [], 0
    for value, request in zip(values, requests, strict=True):
        if request is None:
            resolved.append(value_of(value, execution.known))
        else:
            resolved.append(request.decode(data[position : position + request.where.size]))
            position += request.where.size
    return resolved
