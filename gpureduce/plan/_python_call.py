"""Calls of `@gr.kernel` functions, whose numbers may be loop variables and timers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import wgpu

from gpureduce._checks import flattened
from gpureduce.algorithms import _kernel
from gpureduce.gpu._bindings import numbered_bindings
from gpureduce.gpu._code import link_kernel
from gpureduce.plan._kernel_step import Call, allocator, buffer_argument
from gpureduce.plan._uniforms import ParamBits, Uniform
from gpureduce.plan._values import Value, sample_of
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures


def python_call(call: _kernel.Call, args: Sequence[Any]) -> Call:
    """`args` take the place of the call's own."""
    samples = dict(zip(call.arguments, sample_of(tuple(args)), strict=True))
    launch = _kernel.kernel_launch(attrs.evolve(call, arguments=samples), Captures())
    shader, staged = launch.shader, launch.staged(allocator(call.device))
    given = flattened([each for each in args if not isinstance(each, wgpu.GPUBuffer | Array)])
    scalars = [
        each if isinstance(each, Value) else checked
        for each, checked in zip(given, launch.scalars, strict=True)
    ]
    numbers = (*launch.threads, *scalars, *map(ParamBits, shader.params))
    members = (shader.uniforms.fields or {}).values()
    fields = [(member[1], member[0], n) for member, n in zip(members, numbers, strict=True)]
    name = f"the thread counts and arguments of {call.name}"
    resources: dict[str, Any] = {
        **dict(zip(shader.names, staged.slices, strict=True)),
        **launch.captured,
        "uniforms": Uniform(name, shader.uniforms.itemsize, fields),
    }
    program, bindings = _numbered(launch.kernel)
    arguments = tuple(buffer_argument(b.number, resources[b.name], b.kind) for b in bindings)
    pairs = zip(shader.buffers, launch.buffers, strict=True)
    written = tuple(view.buffer for parameter, view in pairs if not parameter.read_only)
    return Call(program, "main", arguments, launch.workgroups, staged, written)


@functools.lru_cache(maxsize=256)
def _numbered(kernel: Any) -> Any:
    return numbered_bindings(link_kernel(kernel.root, kernel.code))
