"""Calls of WGSL kernels: which argument goes to which binding, and as what."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import wgpu

from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.algorithms._staging import stage
from gpureduce.gpu._bindings import PipelineOptions, attribute_numbers, layout_of, name_of
from gpureduce.gpu._code import ShaderParts, link_kernel
from gpureduce.gpu._dispatch import Grid, Slice, storage_buffer
from gpureduce.gpu._guards import Guard, check_device, check_usage, describe
from gpureduce.gpu._words import scalars_of
from gpureduce.ir._grid import Size, as_triple
from gpureduce.plan._kernel_step import KernelRecording
from gpureduce.plan._uniforms import VaryingUniform, uniform_of
from gpureduce.runtime._array import Array
from gpureduce.runtime._recording import Dispatch, Kernel, Recording
from gpureduce.runtime._view import View
from gpureduce.wesl import Struct, Type
from gpureduce.wesl._resolver import Symbol
from gpureduce.wesl._sources import SourceText


class WgslKernel:
    """A shader's entry point, and its bindings in the order of their numbers."""

    def __init__(self, device: wgpu.GPUDevice, text: str, entry_point: str | None) -> None:
        self._device = device
        root = SourceText(text, "<kernel>")
        self._program = link_kernel(root, ShaderParts())
        self._numbers = functools.partial(attribute_numbers, self._program)
        symbols = [linked.symbol for linked in self._program.declarations]
        entries = {s.item.name: s for s in symbols if s.item.attribute("compute")}
        name = entry_point or (next(iter(entries)) if len(entries) == 1 else "main")
        if name not in entries:
            raise ArgumentError(
                f"the shader has no @compute function `{name}`; "
                f"entry_point must be one of those that it has: {list(entries)}"
            )
        self._entry, self._kernel = (
            entries[name],
            Kernel(root, ShaderParts(), PipelineOptions(name)),
        )
        bound = [symbol for symbol in symbols if symbol.item.attribute("binding")]
        for symbol in bound:
            if self._numbers(symbol, "group") != [0]:
                raise symbol.place.error("a plan's kernel binds everything in `@group(0)`")
        self._variables = sorted(bound, key=lambda symbol: self._numbers(symbol, "binding"))

    def in_order(self, args: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """One argument for each binding."""
        names = [symbol.item.name for symbol in self._variables]
        if len(args) > len(names) or set(named) != set(names[len(args) :]):
            raise ArgumentTypeError(
                f"the shader binds ({', '.join(names)}), but got {len(args)} arguments"
                + (f" and {', '.join(named)}" if named else "")
                + "; give one for each, in order or by name"
            )
        return [*args, *(named[name] for name in names[len(args) :])]

    def workgroups(self, threads: Size | None, workgroups: Size | None) -> Grid:
        limits = self._device.limits
        if workgroups is not None and threads is None:
            grid = as_triple(workgroups, "workgroups", 0)
        elif threads is not None and workgroups is None:
            size = as_triple(tuple(self._numbers(self._entry, "workgroup_size")), "the size", 1)
            counts = zip(as_triple(threads, "threads", 0), size, strict=True)
            grid = as_triple(tuple(math.ceil(n / each) for n, each in counts), "workgroups", 0)
        else:
            raise ArgumentTypeError("a WGSL kernel needs either threads= or workgroups=")
        if max(grid) > (most := limits["max-compute-workgroups-per-dimension"]):
            raise ArgumentError(f"{grid} workgroups are too many: the limit is {most} on each axis")
        return grid

    def record(self, workgroups: Grid, args: Sequence[Any]) -> KernelRecording:
        given = dict(zip(self._variables, args, strict=True))
        views = {
            variable: _view_of(variable.item.name, each, variable.item.words[0].upper())
            for variable, each in given.items()
            if variable.item.words[:1] == ("storage",) or isinstance(each, wgpu.GPUBuffer | Array)
            if variable.item.words
        }
        writes = ["read_write" in variable.item.words for variable in views]
        slices, before, after = stage(self._device, list(views.values()), writes, (), self._spare)
        given |= dict(zip(views, slices, strict=True))
        resources = {name_of(each): self._resource(each, given[each]) for each in given}
        recording = Recording(self._device)
        if 0 not in workgroups:
            recording.dispatches += [*before, Dispatch(self._kernel, resources, workgroups), *after]
        written = [view.buffer for view in itertools.compress(views.values(), writes)]
        return KernelRecording(recording, written)

    def _spare(self, size: int) -> wgpu.GPUBuffer:
        """A buffer for the copy of a view that cannot be bound as it is."""
        return storage_buffer(self._device, size, "a copy", wgpu.BufferUsage.UNIFORM)

    def _resource(self, symbol: Symbol, given: Any) -> Any:
        """What a variable is bound to, for the argument that was given for it."""
        item, layout = symbol.item, layout_of(self._program, symbol)
        if isinstance(given, Slice):
            return given
        if "buffer" in layout:
            return _uniform(item.name, self._program.reflection().declared_type(symbol), given)
        kinds = wgpu.GPUSampler if "sampler" in layout else wgpu.GPUTexture | wgpu.GPUTextureView
        if not layout or not isinstance(given, kinds):
            kind = item.type.words[-1] if item.type else ""
            raise ArgumentTypeError(
                f"`{item.name}` is a {kind}, which a plan cannot bind to {given!r}"
            )
        if isinstance(given, wgpu.GPUTexture):
            check_device(given, self._device)
            Guard(self._device, [given]).check()
            given = given.create_view(dimension=next(iter(layout.values()))["view_dimension"])
        return given


def _view_of(name: str, given: Any, usage: str) -> View:
    if isinstance(given, wgpu.GPUBuffer):
        given = Array(given, np.uint32)
    if not isinstance(given, Array):
        raise ArgumentTypeError(
            f"`{name}` must be a GPUBuffer or a gr.Array, not {type(given).__name__}"
        )
    view = given._view()
    check_usage(view.buffer, usage)
    if not view.size:
        raise ArgumentError(f"{describe(view.buffer)} is empty, so it cannot be bound to `{name}`")
    return view


def _uniform(name: str, type: Type, given: Any) -> VaryingUniform | bytes:
    """`given` is a number, a tuple of all the type's numbers, or a mapping of its members."""
    if isinstance(given, Mapping) and isinstance(type, Struct):
        members = [member.name for member in type.members]
        if set(given) != set(members):
            raise ArgumentError(f"`{name}` has the members {members}, not {list(given)}")
        given = [given[member] for member in members]
    numbers = list(
        flattened([n.tolist() if isinstance(n, np.ndarray) else n for n in flattened(given)])
    )
    scalars = list(scalars_of(type))
    if len(numbers) != len(scalars):
        raise ArgumentError(f"`{name}` holds {len(scalars)} numbers, but got {len(numbers)}")
    fields = [(at, scalar.dtype, n) for (_, scalar, at), n in zip(scalars, numbers, strict=True)]
    return uniform_of(f"`{name}`", type.size, fields)
