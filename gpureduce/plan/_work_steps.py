"""Steps that record work: other objects' commands, copies and writes."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._checks import flattened, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu._device import is_cpu
from gpureduce.gpu._dispatch import BoundDispatch
from gpureduce.gpu._guards import Guard, check_usage, describe
from gpureduce.gpu._pipelines import shared_cache
from gpureduce.plan._batch import Batch, guard_of
from gpureduce.plan._execution import Event, Execution, Step, prepare_all
from gpureduce.plan._values import Value, sample_of, value_of
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._node import Node
from gpureduce.runtime._recording import Dispatch, Recording
from gpureduce.runtime._sequence import Recorded, fits_in_a_pass
from gpureduce.runtime._submission import Submission
from gpureduce.runtime._view import View

_warm: weakref.WeakSet[wgpu.GPUComputePipeline] = weakref.WeakSet()


def needs_warming(device: wgpu.GPUDevice, pipeline: wgpu.GPUComputePipeline) -> bool:
    """True once for each pipeline of a CPU adapter, which compiles at the first dispatch."""
    if pipeline in _warm:
        return False
    _warm.add(pipeline)
    return is_cpu(device)


def _warm_up(device: wgpu.GPUDevice, dispatches: Sequence[BoundDispatch]) -> None:
    """The dispatches' resources must just have been checked."""
    batch = Batch(device)
    for pipeline, bind_group, _ in dispatches:
        if needs_warming(device, pipeline):
            batch.dispatch(pipeline, bind_group, [], (0, 0, 0))
    batch.submit()


def check_same_device(part: Any, device: wgpu.GPUDevice) -> None:
    if part.device is not device:
        raise ArgumentError(
            f"{part!r} works on another device than the plan; make the plan with Plan(its .device)"
        )


def run_of(node: Node, batch: Batch) -> Submission:
    submission = node._use()
    check_same_device(node, batch.device)
    batch.uses(submission.guard)
    return submission


@attrs.frozen
class RunParts(Step):
    """Like a `Sequence`. `guard` has the resources that the caller named for parts of their own."""

    parts: tuple[Any, ...]
    device: wgpu.GPUDevice
    guard: Guard | None = None

    def prepare(self) -> None:
        for part in self.parts:
            if isinstance(part, Node):
                _warm_up(self.device, run_of(part, Batch(self.device)).dispatches)

    def perform(self, execution: Execution) -> None:
        batch, recorded = execution.batch, Recorded()
        for part in self.parts:
            if isinstance(part, Node):
                submission = run_of(part, batch)
                submission.record(batch.compute_pass(), recorded.missing(part, submission))
                continue
            if self.guard is not None:
                batch.uses(self.guard)
            batch.has_unknown_resources = True
            if fits_in_a_pass(part):
                part.dispatches(batch.compute_pass())
            else:
                part.commands(batch.watched_encoder())
            recorded.note_write()


class _Dispatches(Node):
    def __init__(self, device: wgpu.GPUDevice, dispatches: list[Dispatch]) -> None:
        self.__attrs_pre_init__()
        self.device, self.pipeline_cache, self.label = device, shared_cache(device), "plan"
        self._recording = Recording(device)
        self._recording.dispatches += dispatches

    def _record(self, captures: Captures) -> Recording:
        return self._recording


def dispatch_steps(device: wgpu.GPUDevice, dispatches: list[Dispatch]) -> list[Step]:
    return [RunParts((_Dispatches(device, dispatches),), device)] if dispatches else []


class Following(Step):
    """Steps that `build` makes from the views of arrays, and again when one of those changes."""

    def __init__(
        self, device: wgpu.GPUDevice, arrays: Sequence[Array], build: Callable[[], list[Step]]
    ) -> None:
        if any(array._device is not device for array in arrays):
            raise ArgumentError("an array belongs to another device than the plan")
        self._arrays, self._build = arrays, build
        self._views = [array._current() for array in arrays]
        self._steps = build()

    def _follow(self) -> list[Step]:
        if (views := [array._view() for array in self._arrays]) != self._views:
            self._steps, self._views = self._build(), views
        return self._steps

    def prepare(self) -> None:
        prepare_all(self._follow())

    def perform(self, execution: Execution) -> Iterator[Event]:
        return execution.perform(self._follow())


def copy_between(device: wgpu.GPUDevice, source: Any, target: Any) -> list[Step]:
    """One of the two is an `Array`. The other may be a buffer, which is taken to be like it."""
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
    return dispatch_steps(device, recording.dispatches)


class CopyBuffer(Step):
    """Offsets and the size are bytes, and may be values. With no size, the rest of the source."""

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
    """All layers of mip level 0."""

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
