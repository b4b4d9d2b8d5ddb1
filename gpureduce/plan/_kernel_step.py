"""The steps of `Plan.kernel`: the dispatch, and the copies that `copy_back` asks for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import is_same
from gpureduce.algorithms._kernel import Call, kernel_launch
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.plan._copies import CopyBuffer, copy_arrays, copy_step
from gpureduce.plan._dispatches import Dispatches
from gpureduce.plan._execution import Step
from gpureduce.plan._uniforms import ParamBits, uniform_of
from gpureduce.plan._values import Value, sample_of
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._fitting import fit
from gpureduce.runtime._recording import Recording


class KernelRecording(NamedTuple):
    recording: Recording
    # The buffers of the arguments that the kernel writes to.
    written: list[wgpu.GPUBuffer]

    def writes_to(self, given: wgpu.GPUBuffer | Array) -> bool:
        return (given.buffer if isinstance(given, Array) else given) in self.written


# Records a kernel for a list of arguments.
RecordKernel = Callable[[Sequence[Any]], KernelRecording]


def record_python_kernel(call: Call, args: Sequence[Any]) -> KernelRecording:
    """`args` take the place of the call's own. Their numbers may be loop variables and timers."""
    samples = dict(zip(call.arguments, sample_of(tuple(args)), strict=True))
    launch = kernel_launch(attrs.evolve(call, arguments=samples), Captures())
    shader, recording = launch.shader, launch.recording()
    given = flattened([each for each in args if not isinstance(each, wgpu.GPUBuffer | Array)])
    scalars = [
        each if isinstance(each, Value) else checked
        for each, checked in zip(given, launch.scalars, strict=True)
    ]
    numbers = (*launch.threads, *scalars, *map(ParamBits, shader.params))
    members = (shader.uniforms.fields or {}).values()
    fields = [(member[1], member[0], n) for member, n in zip(members, numbers, strict=True)]
    name = f"the thread counts and arguments of {call.name}"
    uniforms = {"uniforms": uniform_of(name, shader.uniforms.itemsize, fields)}
    recording.dispatches = [
        each._replace(resources={**each.resources, **uniforms})
        if each.kernel == launch.kernel
        else each
        for each in recording.dispatches
    ]
    fit(recording, launch.captured)
    pairs = zip(shader.buffers, launch.buffers, strict=True)
    return KernelRecording(recording, [view.buffer for each, view in pairs if not each.read_only])


def kernel_steps(
    device: wgpu.GPUDevice,
    cache: PipelineCache,
    record: RecordKernel,
    args: Sequence[Any],
    copy_back: Any = None,
) -> list[Step]:
    if isinstance(copy_back, bool | np.bool_) and copy_back:
        return _in_place(device, cache, record, args)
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
    recording = record(args).recording
    return [Dispatches(recording, cache), *copies] if recording.dispatches else copies


def _in_place(
    device: wgpu.GPUDevice, cache: PipelineCache, record: RecordKernel, args: Sequence[Any]
) -> list[Step]:
    """Where a buffer is given twice, the kernel reads a fresh copy, and writes the original.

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
    trial = record(args)
    for first, second in repeats:
        if trial.writes_to(args[second]):
            if trial.writes_to(args[first]):
                raise ArgumentError("a buffer that is given twice can be written through only one")
            args[first], args[second] = args[second], args[first]
    return [*copies, *kernel_steps(device, cache, record, args)]
