"""From a kernel and its resources to something that a compute pass can record."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._errors import DeviceError
from gpureduce.gpu._device import kept_on
from gpureduce.gpu._pipelines import Binding, Kernel
from gpureduce.ir._param import param_words

Grid = tuple[int, int, int]

_KEPT_UNIFORMS = 16


@attrs.frozen
class Slice:
    """Part of a buffer, in bytes."""

    buffer: wgpu.GPUBuffer
    offset: int
    size: int


@attrs.frozen
class Step:
    """A dispatch, described. Equal steps need no new GPU objects.

    `resources` go by the names of the shader's variables, and those it does not use are ignored.
    A uniform struct is given as a mapping of its fields, and None stands for an unused buffer.
    """

    kernel: Kernel
    resources: Mapping[str, Any]
    grid: Grid


class Dispatch(NamedTuple):
    pipeline: wgpu.GPUComputePipeline
    bind_group: wgpu.GPUBindGroup
    grid: Grid


def record(compute_pass: wgpu.GPUComputePassEncoder, dispatches: Iterable[Dispatch]) -> None:
    for pipeline, bind_group, grid in dispatches:
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, bind_group)
        compute_pass.dispatch_workgroups(*grid)


def record_pass(
    encoder: wgpu.GPUCommandEncoder, dispatches: Iterable[Dispatch], label: str = ""
) -> None:
    """In a compute pass of their own."""
    compute_pass = encoder.begin_compute_pass(label=label)
    try:
        record(compute_pass, dispatches)
    finally:
        # After a Ctrl-C, an open pass would spoil the caller's whole encoder.
        compute_pass.end()


def bind(device: wgpu.GPUDevice, step: Step, label: str = "") -> Dispatch:
    """Uniform buffers are never rewritten, so earlier recordings keep their values."""
    pipeline = step.kernel.pipeline
    entries = [
        {"binding": binding.number, "resource": _resource(device, step, binding)}
        for binding in pipeline.bindings
    ]
    group = device.create_bind_group(label=label, layout=pipeline.layout, entries=entries)
    return Dispatch(pipeline.handle, group, step.grid)


def _resource(device: wgpu.GPUDevice, step: Step, binding: Binding) -> Any:
    if binding.name == "param_words":
        return _uniform(device, param_words(step.kernel.params))
    if binding.name == "source_sampler":
        return kept_on(device, _nearest_sampler)
    given = step.resources[binding.name]
    if given is None:
        return kept_on(device, _placeholders)[binding.number]
    if isinstance(given, Slice):
        return {"buffer": given.buffer, "offset": given.offset, "size": given.size}
    if isinstance(given, Mapping):
        contents = np.zeros(1, binding.uniform_dtype)
        for field, value in given.items():
            contents[field] = value
        return _uniform(device, contents)
    return given


def _uniform(device: wgpu.GPUDevice, contents: np.ndarray[Any, Any]) -> wgpu.GPUBuffer:
    return kept_on(device, _uniforms)(contents.tobytes())


def _uniforms(device: wgpu.GPUDevice) -> Callable[[bytes], wgpu.GPUBuffer]:
    """Sources of one size share their uniforms, which so stay in the GPU's cache."""

    @functools.lru_cache(maxsize=_KEPT_UNIFORMS)
    def uniform(data: bytes) -> wgpu.GPUBuffer:
        padded = data + bytes(-len(data) % 16)
        return device.create_buffer_with_data(data=padded, usage=wgpu.BufferUsage.UNIFORM)

    return uniform


def _nearest_sampler(device: wgpu.GPUDevice) -> wgpu.GPUSampler:
    return device.create_sampler()


class _placeholders(dict[int, wgpu.GPUBuffer]):
    """A small buffer for each binding number: one dispatch may not both read and write a buffer."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device

    def __missing__(self, number: int) -> wgpu.GPUBuffer:
        return self.setdefault(number, storage_buffer(self._device, 16, "placeholder"))


def storage_buffer(device: wgpu.GPUDevice, size: int, label: str, usage: int = 0) -> wgpu.GPUBuffer:
    """A new buffer of zeros."""
    try:
        return device.create_buffer(
            label=label, size=max(size, 4), usage=wgpu.BufferUsage.STORAGE | usage
        )
    except wgpu.GPUError as error:
        raise DeviceError(f"cannot allocate {size:,} bytes for {label}: {error}") from None
