"""From a kernel and its resources to something that a compute pass can record."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import wgpu

from gpureduce._errors import DeviceError
from gpureduce.gpu._device import cached_on_device, kept_on
from gpureduce.gpu._pipelines import Pipeline

Grid = tuple[int, int, int]


class Slice(NamedTuple):
    """Part of a buffer, in bytes. In a recording, the buffer may be a proxy."""

    buffer: Any
    offset: int
    size: int


class BoundDispatch(NamedTuple):
    pipeline: wgpu.GPUComputePipeline
    bind_group: wgpu.GPUBindGroup
    grid: Grid


def record(compute_pass: wgpu.GPUComputePassEncoder, dispatches: Iterable[BoundDispatch]) -> None:
    for pipeline, bind_group, grid in dispatches:
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, bind_group)
        compute_pass.dispatch_workgroups(*grid)


def record_pass(
    encoder: wgpu.GPUCommandEncoder, dispatches: Iterable[BoundDispatch], label: str = ""
) -> None:
    """In a compute pass of their own."""
    compute_pass = encoder.begin_compute_pass(label=label)
    try:
        record(compute_pass, dispatches)
    finally:
        # After a Ctrl-C, an open pass would spoil the caller's whole encoder.
        compute_pass.end()


def bind(
    device: wgpu.GPUDevice, pipeline: Pipeline, resources: Mapping[str, Any], grid: Grid
) -> BoundDispatch:
    """`resources` go by the names of the shader's variables. Those that it lacks are ignored.

    A uniform is a mapping of its fields, or its bytes, and None stands for an unused buffer.
    Uniform buffers are never rewritten, so earlier recordings keep their values.
    """
    alignment = device.limits["min-uniform-buffer-offset-alignment"]
    entries: dict[int, Any] = {}
    uniforms, spans = b"", {}
    for binding in pipeline.bindings:
        given = kept_on(device, _sampler) if binding.kind == "sampler" else resources[binding.name]
        if binding.pack is not None:
            uniforms += bytes(-len(uniforms) % alignment)
            data = given if isinstance(given, bytes) else binding.pack(given)
            spans[binding.number] = len(uniforms), len(data)
            uniforms += data
        elif given is None:
            entries[binding.number] = _placeholder(device, binding.number)
        else:
            entries[binding.number] = given
    if spans:
        buffer = _uniform_buffer(device, uniforms)
        entries |= {number: Slice(buffer, *span) for number, span in spans.items()}
    described = [
        {"binding": number, "resource": each._asdict() if isinstance(each, Slice) else each}
        for number, each in entries.items()
    ]
    group = device.create_bind_group(layout=pipeline.layout, entries=described)
    return BoundDispatch(pipeline.handle, group, grid)


@cached_on_device
def _uniform_buffer(device: wgpu.GPUDevice, data: bytes) -> wgpu.GPUBuffer:
    """Sources of one size share their uniforms, which so stay in the GPU's cache."""
    return device.create_buffer_with_data(data=data, usage=wgpu.BufferUsage.UNIFORM)


def _sampler(device: wgpu.GPUDevice) -> wgpu.GPUSampler:
    return device.create_sampler()


@cached_on_device
def _placeholder(device: wgpu.GPUDevice, number: int) -> wgpu.GPUBuffer:
    """One for each binding number: a dispatch may not both read and write a buffer."""
    return storage_buffer(device, 16, "placeholder")


def storage_buffer(device: wgpu.GPUDevice, size: int, label: str, usage: int = 0) -> wgpu.GPUBuffer:
    """A new buffer of zeros."""
    try:
        return device.create_buffer(
            label=label, size=max(size, 4), usage=wgpu.BufferUsage.STORAGE | usage
        )
    except wgpu.GPUError as error:
        raise DeviceError(f"cannot allocate {size:,} bytes for {label}: {error}") from None
