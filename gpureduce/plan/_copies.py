"""Steps that copy or write buffers, arrays and textures."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import wgpu

from gpureduce._checks import flattened, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.algorithms._staging import without_stale_rows
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.gpu._guards import Guard, check_usage, describe
from gpureduce.gpu._pipelines import shared_cache
from gpureduce.plan._batch import guard_of
from gpureduce.plan._dispatches import Dispatches
from gpureduce.plan._execution import Execution, Step
from gpureduce.plan._values import Value, sample_of, value_of
from gpureduce.runtime._array import Array, rows_to_copy
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View


def copy_between(device: wgpu.GPUDevice, source: Any, target: Any) -> list[Step]:
    """At least one side is an `Array`. A buffer takes that array's type and shape."""
    like = (source if isinstance(source, Array) else target)._view()
    arrays = (
        e if isinstance(e, Array) else Array(e, like.dtype, like.shape) for e in (source, target)
    )
    return copy_arrays(device, *(array._view() for array in arrays))


def copy_arrays(device: wgpu.GPUDevice, source: View, target: View) -> list[Step]:
    if source.dtype != target.dtype or source.size != target.size:
        raise ArgumentError(
            f"cannot copy {source.dtype} with the shape {source.shape} to {target.dtype} with "
            f"{target.shape}; the types and sizes must agree"
        )
    if rows_to_copy(source):
        recording = Recording(device)
        spare = partial(storage_buffer, device, label="a copy", usage=wgpu.BufferUsage.COPY_SRC)
        source = without_stale_rows(recording, source, spare)
        return [Dispatches(recording, shared_cache(device)), *copy_arrays(device, source, target)]
    if source.is_contiguous and target.is_contiguous:
        offsets = source.offset, target.offset
        return [CopyBuffer(device, source.buffer, target.buffer, offsets, source.span)]
    if source.buffer is target.buffer:
        raise ArgumentError(
            f"{describe(source.buffer)} cannot be copied to itself; go through a second"
        )
    for view in source, target:
        check_usage(view.buffer, "STORAGE")
    source, target = (
        v.reshaped(other.shape) if v.is_contiguous else v
        for v, other in ((source, target), (target, source))
    )
    if source.shape != target.shape:
        raise ArgumentError(
            f"cannot copy between views of the shapes {source.shape} and {target.shape}"
        )
    recording = Recording(device)
    recording.copy(source, target)
    return [Dispatches(recording, shared_cache(device))]


class CopyBuffer(Step):
    """Offsets and size count bytes, and may be `Value`s. With no size it copies to the end."""

    def __init__(
        self,
        device: wgpu.GPUDevice,
        source: Any,
        target: Any,
        offsets: Any = (0, 0),
        size: Any = None,
    ) -> None:
        self._guard = _copy_guard(device, source, target, wgpu.GPUBuffer)
        self._source, self._target = source, target
        self._extent = (*offsets, size)
        for name, number in zip(("source_offset", "offset", "size"), self._extent, strict=True):
            if number is not None or name != "size":
                integer(0)(sample_of(number), name)
        self._is_fixed = not any(isinstance(number, Value) for number in self._extent)
        if self._is_fixed:
            self._extent = self._checked(*self._extent)

    def _checked(self, start: int, offset: int, size: int | None) -> tuple[int, int, int]:
        size = self._source.size - start if size is None else size
        if start % 4 or offset % 4 or size % 4:
            raise ArgumentError(
                f"cannot move {size} bytes from offset {start} to offset {offset}: "
                "sizes and offsets count bytes, and must be multiples of 4"
            )
        for buffer, first in (self._source, start), (self._target, offset):
            if not 0 <= first <= first + size <= buffer.size:
                raise ArgumentError(
                    f"{size} bytes at offset {first} do not fit {describe(buffer)}, "
                    f"which has {buffer.size} bytes"
                )
        return int(start), int(offset), int(size)

    def perform(self, execution: Execution) -> None:
        start, offset, size = self._extent
        if not self._is_fixed:
            start, offset, size = self._checked(
                *(value_of(n, execution.known) for n in self._extent)
            )
        if size:
            execution.batch.uses(self._guard)
            encoder = execution.batch.encoder()
            encoder.copy_buffer_to_buffer(self._source, start, self._target, offset, size)


class CopyTexture(Step):
    """Copies all layers of mip level 0."""

    def __init__(self, device: wgpu.GPUDevice, source: Any, target: Any) -> None:
        self._guard = _copy_guard(device, source, target, wgpu.GPUTexture)
        self._source, self._target = source, target

    def perform(self, execution: Execution) -> None:
        execution.batch.uses(self._guard)
        execution.batch.encoder().copy_texture_to_texture(
            {"texture": self._source}, {"texture": self._target}, self._source.size
        )


def copy_step(device: wgpu.GPUDevice, source: Any, target: Any) -> Step:
    return (CopyTexture if isinstance(source, wgpu.GPUTexture) else CopyBuffer)(
        device, source, target
    )


def _copy_guard(device: wgpu.GPUDevice, source: Any, target: Any, kind: type) -> Guard:
    if not isinstance(source, kind) or not isinstance(target, kind):
        raise ArgumentTypeError(
            f"a copy needs two buffers, or two whole textures, not {source!r} and {target!r}"
        )
    if source is target:
        raise ArgumentError(f"{describe(source)} cannot be copied to itself; go through a second")
    check_usage(source, "COPY_SRC")
    check_usage(target, "COPY_DST")
    return guard_of(device, [source, target])


def write_step(device: wgpu.GPUDevice, target: Any, data: Any, offset: Any, dtype: Any) -> Step:
    """A copy from an upload, since `queue.write_buffer` would run ahead of the recorded work."""
    if not isinstance(target, wgpu.GPUBuffer):
        raise ArgumentTypeError(f"write takes a GPUBuffer and then the data, not {target!r}")
    if isinstance(data, bytes | bytearray | memoryview):
        data = np.frombuffer(bytes(data), np.uint8)
    elif dtype is not None or not hasattr(data, "dtype"):
        if not all(np.asarray(item).dtype.kind in "biuf" for item in flattened(data)):
            raise ArgumentTypeError(f"write takes an array, bytes or plain numbers, not {data!r}")
        try:
            data = np.asarray(data, np.float32 if dtype is None else dtype)
        except (OverflowError, TypeError, ValueError) as error:
            raise ArgumentError(f"write cannot make an array of the data: {error}") from None
    array = np.asarray(data)
    if array.dtype.hasobject:
        raise ArgumentTypeError("write cannot take an array of objects")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.nbytes > target.size:
        raise ArgumentError(
            f"{array.nbytes} bytes of {array.dtype} do not fit {describe(target)}, "
            f"which has {target.size} bytes"
        )
    upload = device.create_buffer_with_data(
        label="written data", data=array.tobytes() or bytes(4), usage="COPY_SRC"
    )
    return CopyBuffer(device, upload, target, (0, offset), array.nbytes)
