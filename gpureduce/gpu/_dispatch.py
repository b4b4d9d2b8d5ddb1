"""From a kernel and its resources to something that a compute pass can record."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import wgpu

from gpureduce._errors import DeviceError
from gpureduce._memo import memoised
from gpureduce.gpu import _direct
from gpureduce.gpu._device import kept_on
from gpureduce.gpu._direct import BoundDispatch as BoundDispatch
from gpureduce.gpu._direct import Grid as Grid
from gpureduce.gpu._direct import Slice as Slice
from gpureduce.gpu._loop_limit import alarm_buffer
from gpureduce.gpu._pipelines import Pipeline
from gpureduce.gpu._uniforms import UniformPages, packed_uniforms


def record(compute_pass: wgpu.GPUComputePassEncoder, dispatches: Sequence[BoundDispatch]) -> None:
    if _direct.is_plain(compute_pass):
        _direct.record(compute_pass, dispatches)
        return
    for pipeline, bind_group, grid, offsets in dispatches:
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, bind_group, *([offsets] if offsets else []))
        if type(grid) is Slice:
            compute_pass.dispatch_workgroups_indirect(grid.buffer, grid.offset)
        else:
            compute_pass.dispatch_workgroups(*grid)


def record_pass(encoder: wgpu.GPUCommandEncoder, dispatches: Sequence[BoundDispatch]) -> None:
    """Records the dispatches in a compute pass of their own."""
    compute_pass = encoder.begin_compute_pass()
    record(compute_pass, dispatches)
    compute_pass.end()


def bind(
    device: wgpu.GPUDevice, pipeline: Pipeline, resources: Mapping[str, Any], grid: Grid | Slice
) -> BoundDispatch:
    """`resources` go by the names of the shader's variables. Other names are ignored.

    A uniform is a mapping of its fields, its bytes or a `Slice`. None stands for an unused buffer.
    """
    entries: dict[int, Any] = {}
    uniforms = []
    for binding in pipeline.bindings:
        if binding.parts:
            uniforms.append(binding)
            continue
        is_default = binding.kind in _DEFAULTS and binding.name not in resources
        given = _DEFAULTS[binding.kind](device) if is_default else resources[binding.name]
        if binding.pack is not None and type(given) is not Slice:
            uniforms.append(binding)
        else:
            entries[binding.number] = (
                _placeholder(device, binding.number) if given is None else given
            )
    if uniforms:
        pages = kept_on(device, UniformPages)
        data, spans = packed_uniforms(uniforms, resources, pages.alignment)
        page, start, _ = pages.place(data)
        for binding, offset, size in spans:
            entries[binding.number] = Slice(page, start + offset, size)
    group = _direct.create_bind_group(device, pipeline.layout, entries)
    return BoundDispatch(pipeline.handle, group, grid)


def _sampler(device: wgpu.GPUDevice) -> wgpu.GPUSampler:
    return device.create_sampler()


# The kinds of binding that a dispatch need not give a resource for.
_DEFAULTS: dict[str, Callable[[wgpu.GPUDevice], Any]] = {
    "sampler": functools.partial(kept_on, make=_sampler),
    "alarm": alarm_buffer,
}


@memoised
def _placeholder(device: wgpu.GPUDevice, number: int) -> wgpu.GPUBuffer:
    """Fills one unused binding. A dispatch may not both read and write a shared placeholder."""
    return storage_buffer(device, 16, "placeholder")


def storage_buffer(device: wgpu.GPUDevice, size: int, label: str, usage: int = 0) -> wgpu.GPUBuffer:
    """A new buffer of zeros."""
    try:
        return _direct.create_buffer(device, max(size, 4), wgpu.BufferUsage.STORAGE | usage, label)
    except wgpu.GPUError as error:
        raise DeviceError(f"cannot allocate {size:,} bytes for {label}: {error}") from None
