"""A kernel's dispatch as a step, whether it was written in Python or in WGSL."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import is_same
from gpureduce.algorithms._staging import Staged
from gpureduce.gpu._dispatch import Grid, Slice, storage_buffer
from gpureduce.gpu._loop_limit import alarm_buffer, watched
from gpureduce.gpu._pipelines import Pipeline, PipelineCache, create_pipeline
from gpureduce.plan._batch import Batch, guard_of
from gpureduce.plan._execution import Execution, Step
from gpureduce.plan._uniforms import Page, Uniform
from gpureduce.plan._work_steps import (
    CopyBuffer,
    copy_arrays,
    copy_step,
    dispatch_steps,
)
from gpureduce.runtime._array import Array
from gpureduce.wesl._program import Program


@attrs.frozen
class Argument:
    """What one binding gets: a `Uniform`, a `Slice`, a texture view or a sampler."""

    binding: int
    # The part of a bind group layout's entry that says what kind of resource it is.
    layout: Mapping[str, Any]
    resource: Any


def buffer_argument(binding: int, resource: Slice | Uniform, type: str) -> Argument:
    layout = {"type": type, "has_dynamic_offset": isinstance(resource, Uniform)}
    return Argument(binding, {"buffer": layout}, resource)


@attrs.frozen
class Call:
    """A kernel with its arguments, before anything is compiled."""

    program: Program
    entry_point: str
    arguments: tuple[Argument, ...]
    workgroups: Grid
    # Has the copies of the views that cannot be bound as they are.
    staged: Staged

    # The buffers of the arguments that it writes to.
    written: tuple[wgpu.GPUBuffer, ...]

    def writes_to(self, given: wgpu.GPUBuffer | Array) -> bool:
        return (given.buffer if isinstance(given, Array) else given) in self.written


def allocator(device: wgpu.GPUDevice) -> Callable[[int, int], wgpu.GPUBuffer]:
    """For the copies of a kernel's arguments."""
    return lambda _, size: storage_buffer(device, size, "a copy", wgpu.BufferUsage.UNIFORM)


@attrs.frozen
class _Interface:
    entry_point: str
    entries: list[dict[str, Any]] = attrs.field(eq=repr)

    def compile(self, device: wgpu.GPUDevice, program: Program) -> Pipeline:
        return Pipeline(*create_pipeline(device, program, self.entries, self.entry_point), ())


class KernelStep(Step):
    def __init__(self, device: wgpu.GPUDevice, cache: PipelineCache, call: Call) -> None:
        self._device, self._workgroups = device, call.workgroups
        # Dynamic offsets go in the order of the bindings.
        self._arguments = sorted(call.arguments, key=lambda each: each.binding)
        free = max((each.binding + 1 for each in self._arguments), default=0)
        if program := watched(device, call.program, call.entry_point, free):
            self._arguments.append(
                buffer_argument(free, Slice(alarm_buffer(device), 0, 8), "storage")
            )
        resources = [each.resource for each in self._arguments]
        self._uniforms = [each for each in resources if isinstance(each, Uniform)]
        self._guard = guard_of(device, [r.buffer if isinstance(r, Slice) else r for r in resources])
        entries = [
            {"binding": a.binding, "visibility": "COMPUTE", **a.layout} for a in self._arguments
        ]
        self._pipeline = cache._pipeline(
            device, program or call.program, _Interface(call.entry_point, entries)
        )
        self._try_out()

    def _try_out(self) -> None:
        """Records no workgroups, so that the device names a mistake where the step is added."""
        batch = Batch(self._device)
        try:
            self._record(batch, [bytes(uniform.size) for uniform in self._uniforms], (0, 0, 0))
            batch.validate()
        except wgpu.GPUValidationError as error:
            raise ArgumentError(f"the kernel's arguments do not fit it: {error}") from None
        # wgpu holds on to a mapped buffer's memory until something is submitted.
        batch.submit()

    def perform(self, execution: Execution) -> None:
        contents = [uniform.contents(execution.known) for uniform in self._uniforms]
        self._record(execution.batch, contents, self._workgroups)

    def _record(self, batch: Batch, contents: list[bytes], workgroups: Grid) -> None:
        batch.uses(self._guard)
        page, offsets = batch.uniforms.place(contents)
        bind_group = page.bind_groups.get(self) or self._bind(page)
        batch.dispatch(self._pipeline.handle, bind_group, offsets, workgroups)

    def _bind(self, page: Page) -> wgpu.GPUBindGroup:
        entries = []
        for argument in self._arguments:
            resource = argument.resource
            if isinstance(resource, Uniform):
                resource = Slice(page.buffer, 0, resource.size)
            if isinstance(resource, Slice):
                resource = resource._asdict()
            entries.append({"binding": argument.binding, "resource": resource})
        group = self._device.create_bind_group(layout=self._pipeline.layout, entries=entries)
        page.bind_groups[self] = group
        return group


def kernel_steps(
    device: wgpu.GPUDevice,
    cache: PipelineCache,
    call_with: Callable[[Sequence[Any]], Call],
    args: Sequence[Any],
    copy_back: Any,
) -> list[Step]:
    """The dispatch, and the copies that `copy_back` asks for."""
    if isinstance(copy_back, bool | np.bool_) and copy_back:
        return _in_place(device, cache, call_with, args)
    pairs = copy_back or []
    if isinstance(pairs, Mapping):
        pairs = list(pairs.items())
    elif isinstance(pairs, tuple | list) and pairs and not isinstance(pairs[0], tuple | list):
        pairs = [pairs]
    if not isinstance(pairs, tuple | list) or any(
        not isinstance(pair, tuple | list) or len(pair) != 2 for pair in pairs
    ):
        raise ArgumentTypeError(
            f"copy_back is True, (written, original) or a list of such pairs, not {copy_back!r}"
        )
    copies: list[Step] = []
    for pair in pairs:
        if all(isinstance(each, Array) for each in pair):
            copies += copy_arrays(device, pair[0]._view(), pair[1]._view())
        else:
            copies.append(copy_step(device, *pair))
    call = call_with(args)
    if 0 in call.workgroups:
        return copies
    before, after = (dispatch_steps(device, each) for each in call.staged[1:])
    return [*before, KernelStep(device, cache, call), *after, *copies]


def _in_place(
    device: wgpu.GPUDevice,
    cache: PipelineCache,
    call_with: Callable[[Sequence[Any]], Call],
    args: Sequence[Any],
) -> list[Step]:
    """Where a buffer is given twice, the kernel reads a copy made just before, and writes to it.

    That costs the same as copying back, and keeps the elements that the kernel leaves alone.
    """
    args = list(args)
    repeats = [
        (first, second)
        for second, buffer in enumerate(args)
        for first in range(second)
        if isinstance(buffer, wgpu.GPUBuffer | Array) and is_same(args[first], buffer)
    ]
    if not repeats:
        raise ArgumentError(
            "copy_back=True needs one buffer given twice, to read and to write; "
            "for two buffers, give copy_back=(written, original)"
        )
    copies: list[Step] = []
    for first, second in repeats:
        view = args[first]._view() if isinstance(args[first], Array) else None
        size = view.size * view.dtype.itemsize if view else args[first].size
        args[second] = spare = storage_buffer(device, size, "a copy", wgpu.BufferUsage.COPY_DST)
        if view:
            args[second] = Array(spare, view.dtype, view.shape)
            copies += copy_arrays(device, view, args[second]._view())
        else:
            copies.append(CopyBuffer(device, args[first], spare))
    trial = call_with(args)
    for first, second in repeats:
        if trial.writes_to(args[second]):
            if trial.writes_to(args[first]):
                raise ArgumentError("a buffer that is given twice can be written through only one")
            args[first], args[second] = args[second], args[first]
    return [*copies, *kernel_steps(device, cache, call_with, args, None)]
