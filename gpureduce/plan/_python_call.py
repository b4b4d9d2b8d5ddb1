"""Calls of `@gr.kernel` functions, whose numbers may be loop variables and timers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu

from gpureduce._checks import flattened
from gpureduce._errors import ArgumentTypeError
from gpureduce.gpu._code import Code, link_kernel
from gpureduce.ir._grid import Size
from gpureduce.plan._kernel_step import Call, buffer_argument
from gpureduce.plan._uniforms import ParamBits, Uniform
from gpureduce.plan._values import Value, sample_of
from gpureduce.reducers._kernel import PythonKernel, _written_arrays
from gpureduce.wesl._sources import SourceText


def python_call(
    device: wgpu.GPUDevice, kernel: PythonKernel, threads: Size | None, args: Sequence[Any]
) -> Call:
    samples = sample_of(tuple(args))
    launch = kernel._launch(samples, threads, device)
    if written := _written_arrays(launch, samples):
        raise ArgumentTypeError(
            f"the kernel writes to `{written[0][0]}`, so a plan needs a GPUBuffer for it"
        )
    shader, name = launch.shader, getattr(kernel, "__name__", "kernel")
    given = flattened([each for each in args if not isinstance(each, wgpu.GPUBuffer | np.ndarray)])
    scalars = [
        each if isinstance(each, Value) else checked
        for each, checked in zip(given, launch.scalars, strict=True)
    ]
    numbers = (*launch.threads, *scalars, *map(ParamBits, shader.params))
    members = (shader.uniforms.fields or {}).values()
    fields = [(member[1], member[0], n) for member, n in zip(members, numbers, strict=True)]
    uniform = Uniform(
        f"the thread counts and arguments of {name}", shader.uniforms.itemsize, fields
    )
    arguments = [
        buffer_argument(number, bound, "read-only-storage" if parameter.read_only else "storage")
        for number, (parameter, bound) in enumerate(
            zip(shader.buffers, launch.buffers, strict=True)
        )
    ]
    arguments.append(buffer_argument(len(arguments), uniform, "uniform"))
    program = link_kernel(SourceText(shader.text, f"<kernel {name}>"), Code())
    return Call(program, "main", tuple(arguments), launch.workgroups)
