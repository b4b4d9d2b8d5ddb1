"""Reads back from the GPU the values that a plan prints or tests."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.api._work import Work
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._guards import check_device, check_usage, describe
from gpureduce.inputs._array import facts_of
from gpureduce.ops._elements import element_dtype
from gpureduce.plan._batch import guard_of
from gpureduce.plan._execution import Event, Execution
from gpureduce.plan._text import MOST_SHOWN, PREVIEW_LENGTH, Preview, fitted_shape
from gpureduce.plan._values import Value, sample_of, value_of
from gpureduce.plan._work_steps import checked_for
from gpureduce.runtime._array import Array, filled_part, rows_to_copy
from gpureduce.runtime._view import View


@attrs.frozen(eq=False)
class Readout:
    """An array, or one element of it, as it is at the point of the plan where it is read."""

    array: Array
    # The element's flat index, which may be a loop variable. None for the whole array.
    index: Any = None
    # Whether the user gave a plain buffer. A `Select`'s buffer is then read past its count too.
    is_buffer: bool = False
    # If `array` is only the start of an array that is too large to show: the shape of that array.
    previewed_shape: Shape | None = None

    @classmethod
    def of_element(cls, device: wgpu.GPUDevice, given: Any, index: Any, dtype: Any) -> Readout:
        if not isinstance(sample_of(index), int | np.integer):
            raise ArgumentTypeError(f"an index is an integer or a loop variable, not {index!r}")
        if isinstance(given, Array) and dtype is None:
            return cls(given, index)
        readout = cls(_as_array(device, given, dtype), index, is_buffer=True)
        if not isinstance(index, Value):
            readout.view(index)
        return readout

    @classmethod
    def of_buffer(
        cls, device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, shape: Shape | None, dtype: Any
    ) -> Readout:
        whole = _as_array(device, buffer, dtype)
        if shape is None:
            shape = () if whole.size == 1 else whole.shape
        array = Array(buffer, whole.dtype, fitted_shape(shape, whole.size))
        if array.size > MOST_SHOWN:
            return cls(whole[:PREVIEW_LENGTH], is_buffer=True, previewed_shape=array.shape)
        return cls(array, is_buffer=True)

    def view(self, index: int | None) -> View:
        view = self.array._view()
        if index is None:
            return view
        if not -view.size <= index < view.size:
            raise ArgumentError(
                f"index {index} is outside {describe(view.buffer)}, "
                f"which has {view.size} {view.dtype} elements"
            )
        flat = view if len(view.shape) == 1 else view.reshaped((-1,))
        offset = flat.offset + int(index) % view.size * flat.strides[0]
        return View(view.buffer, view.dtype, (), (), offset)


def _as_array(device: wgpu.GPUDevice, buffer: Any, dtype: Any) -> Array:
    """All numbers in the buffer's whole words, since a copy moves nothing smaller."""
    if not isinstance(buffer, wgpu.GPUBuffer):
        raise ArgumentTypeError(f"expected a GPUBuffer, not {buffer!r}")
    check_usage(buffer, "COPY_SRC")
    check_device(buffer, device)
    dtype = facts_of(buffer).get("dtype", np.float32) if dtype is None else dtype
    dtype = element_dtype(dtype, "dtype")
    return Array(buffer, dtype, (buffer.size - buffer.size % 4) // dtype.itemsize)


class _Request(NamedTuple):
    """The bytes to read back for a value, and what makes the value from them."""

    span: Slice
    decode: Callable[[bytearray], Any]


def _array_request(readout: Readout, execution: Execution) -> _Request:
    view = readout.view(value_of(readout.index, execution.known))
    check_usage(view.buffer, "COPY_SRC")
    execution.batch.uses(guard_of(execution.batch.device, [view.buffer]))
    if not readout.is_buffer and (counted := rows_to_copy(view)):
        whole = Slice(view.buffer, 0, view.buffer.size)
        return _Request(whole, lambda data: filled_part(view, counted[1], data)[()])
    start, end = view.offset - view.offset % 4, view.offset + view.span
    span = Slice(view.buffer, start, end + -end % 4 - start if view.size else 0)
    if shape := readout.previewed_shape:
        return _Request(span, lambda data: Preview(shape, view.within(data, start)))
    return _Request(span, lambda data: view.within(data, start)[()])


def _request_for(value: Any, execution: Execution) -> _Request | None:
    """None for a value that the host knows."""
    if isinstance(value, Work):
        readout = checked_for(execution.batch, value, value._use()).bound.readout
        assert readout is not None
        return _Request(Slice(readout[0], 0, readout[0].size), readout[1].decode)
    value = Readout(value) if isinstance(value, Array) else value
    return _array_request(value, execution) if isinstance(value, Readout) else None


def resolve(values: Sequence[Any], execution: Execution) -> Generator[Event, None, list[Any]]:
    """What each value is now. All values on the GPU share one readback; the others need none."""
    requests = [_request_for(value, execution) for value in values]
    spans = [request.span for request in requests if request and request.span.size]
    data = (yield from execution.read(spans)) if spans else bytearray()
    resolved, position = [], 0
    for value, request in zip(values, requests, strict=True):
        if request is None:
            resolved.append(value_of(value, execution.known))
        else:
            resolved.append(request.decode(data[position : position + request.span.size]))
            position += request.span.size
    return resolved
