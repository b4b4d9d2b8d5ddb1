"""The calls that every frame makes, straight to wgpu's C functions.

wgpu's Python classes take several times as long as the driver does. The functions in `checked`
raise their errors. The functions in `lib` leave errors on the encoder, whose `finish` raises them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import wgpu
from wgpu.backends.wgpu_native import GPUBindGroup, GPUBuffer, GPUComputePassEncoder
from wgpu.backends.wgpu_native._api import libf as checked
from wgpu.backends.wgpu_native._ffi import ffi, lib

Grid = tuple[int, int, int]
# The source, its offset, the target, its offset and the size, in bytes.
Copy = tuple[wgpu.GPUBuffer, int, wgpu.GPUBuffer, int, int]

_NULL = ffi.NULL
_set_pipeline = lib.wgpuComputePassEncoderSetPipeline
_set_bind_group = lib.wgpuComputePassEncoderSetBindGroup
_dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups
_dispatch_indirect = lib.wgpuComputePassEncoderDispatchWorkgroupsIndirect
_PASS_METHODS = "set_pipeline", "set_bind_group", "dispatch_workgroups"
_OWN_METHODS = tuple(getattr(GPUComputePassEncoder, name) for name in _PASS_METHODS)


class Slice(NamedTuple):
    """Part of a buffer, in bytes. In a recording, the buffer may be a proxy."""

    buffer: Any
    offset: int
    size: int


class BoundDispatch(NamedTuple):
    pipeline: wgpu.GPUComputePipeline
    bind_group: wgpu.GPUBindGroup
    # For an indirect dispatch, the bytes that hold the grid.
    grid: Grid | Slice
    # The dynamic offsets of its uniforms, in the order of their bindings.
    offsets: Sequence[int] = ()


def _label(text: str) -> dict[str, Any]:
    """A label for wgpu's C structs. Keep the dict alive for as long as C may read the text."""
    data = text.encode()
    return {"data": ffi.new("char[]", data), "length": len(data)}


# Recording


def is_plain(compute_pass: wgpu.GPUComputePassEncoder) -> bool:
    """False if a tool, such as a tracer, has replaced a method that recording would call."""
    kind = type(compute_pass)
    methods = kind.set_pipeline, kind.set_bind_group, kind.dispatch_workgroups
    return methods == _OWN_METHODS and vars(compute_pass).keys().isdisjoint(_PASS_METHODS)


def record(compute_pass: wgpu.GPUComputePassEncoder, dispatches: Sequence[BoundDispatch]) -> None:
    if dispatches:
        # This raises if the pass has ended, which no later call would report.
        checked.wgpuComputePassEncoderSetPipeline(
            compute_pass._internal, dispatches[0].pipeline._internal
        )
        _record(compute_pass._internal, dispatches, dispatches[0].pipeline)


def _record(handle: Any, dispatches: Iterable[BoundDispatch], current: Any = None) -> None:
    for pipeline, bind_group, grid, offsets in dispatches:
        if pipeline is not current:
            _set_pipeline(handle, (current := pipeline)._internal)
        _set_bind_group(handle, 0, bind_group._internal, len(offsets), offsets or _NULL)
        if type(grid) is Slice:
            _dispatch_indirect(handle, grid.buffer._internal, grid.offset)
        else:
            _dispatch(handle, *grid)


def encode(
    device: wgpu.GPUDevice,
    dispatches: Sequence[BoundDispatch],
    copy: Copy | None = None,
    label: str = "",
) -> Any:
    """A command buffer with a compute pass and then a copy. Submitting it twice would abort."""
    encoder = lib.wgpuDeviceCreateCommandEncoder(device._internal, _NULL)
    try:
        if dispatches:
            described = {"label": _label(label)} if label else None
            descriptor = ffi.new("WGPUComputePassDescriptor *", described) if label else _NULL
            handle = lib.wgpuCommandEncoderBeginComputePass(encoder, descriptor)
            try:
                _record(handle, dispatches)
                lib.wgpuComputePassEncoderEnd(handle)
            finally:
                lib.wgpuComputePassEncoderRelease(handle)
        if copy is not None:
            source, start, target, offset, size = copy
            lib.wgpuCommandEncoderCopyBufferToBuffer(
                encoder, source._internal, start, target._internal, offset, size
            )
        return ffi.gc(
            checked.wgpuCommandEncoderFinish(encoder, _NULL), lib.wgpuCommandBufferRelease
        )
    finally:
        lib.wgpuCommandEncoderRelease(encoder)


def finish(encoder: wgpu.GPUCommandEncoder) -> Any:
    """The command buffer of one of wgpu's own encoders, in the form that `encode` gives."""
    commands = encoder.finish()
    # The destructor holds wgpu's object, which releases the handle when it is dropped.
    return ffi.gc(commands._internal, lambda _: commands)


def submit(device: wgpu.GPUDevice, commands: Sequence[Any]) -> None:
    """Only `Guard.submit` may call this, since a destroyed resource would abort the process."""
    checked.wgpuQueueSubmit(device._queue._internal, len(commands), commands)


# Objects


def create_buffer(device: wgpu.GPUDevice, size: int, usage: int, label: str) -> wgpu.GPUBuffer:
    fields = {"label": _label(label), "size": size, "usage": usage}
    descriptor = ffi.new("WGPUBufferDescriptor *", fields)
    handle = checked.wgpuDeviceCreateBuffer(device._internal, descriptor)
    return GPUBuffer(label, handle, device, size, usage, "unmapped")


def write_buffer(buffer: wgpu.GPUBuffer, offset: int, data: Any) -> None:
    """`data` is contiguous, and has whole words. The next submit begins with the write."""
    memory = ffi.from_buffer(data)
    queue = buffer._device._queue._internal
    checked.wgpuQueueWriteBuffer(queue, buffer._internal, offset, memory, len(memory))


def create_bind_group(
    device: wgpu.GPUDevice, layout: wgpu.GPUBindGroupLayout, resources: Mapping[int, Any]
) -> wgpu.GPUBindGroup:
    """`resources` go by binding number. Each is a buffer, a `Slice`, a view or a sampler."""
    # The fields are: next in chain, binding, buffer, offset, size, sampler, texture view.
    rows: list[tuple[Any, ...]] = []
    for number, each in resources.items():
        if type(each) is Slice:
            rows.append((_NULL, number, each.buffer._internal, each.offset, each.size))
        elif isinstance(each, wgpu.GPUBuffer):
            rows.append((_NULL, number, each._internal, 0, each._size))
        elif isinstance(each, wgpu.GPUTextureView):
            rows.append((_NULL, number, _NULL, 0, 0, _NULL, each._internal))
        elif isinstance(each, wgpu.GPUSampler):
            rows.append((_NULL, number, _NULL, 0, 0, each._internal))
        else:
            raise TypeError(f"cannot bind {each!r}")
    entries = ffi.new("WGPUBindGroupEntry[]", rows)
    fields = {"layout": layout._internal, "entryCount": len(rows), "entries": entries}
    descriptor = ffi.new("WGPUBindGroupDescriptor *", fields)
    return GPUBindGroup("", checked.wgpuDeviceCreateBindGroup(device._internal, descriptor), device)
