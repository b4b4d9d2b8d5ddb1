"""Calls of WGSL kernels: which argument goes to which binding, and as what."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import wgpu

from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu._code import Code, link_kernel
from gpureduce.gpu._dispatch import Grid, Slice
from gpureduce.gpu._guards import Guard, check_device, check_usage, describe
from gpureduce.gpu._pipelines import texture_layout
from gpureduce.gpu._words import scalars_of
from gpureduce.ir._grid import Size, as_triple
from gpureduce.plan._kernel_step import Argument, Call, buffer_argument
from gpureduce.plan._uniforms import Uniform
from gpureduce.wesl import Struct, Type
from gpureduce.wesl._resolver import Symbol
from gpureduce.wesl._sources import SourceText
from gpureduce.wesl._syntax import Expression

_TEXTURE_ACCESS = {"write": "write-only", "read": "read-only", "read_write": "read-write"}


class WgslKernel:
    """A shader's entry point, and its bindings in the order of their numbers."""

    def __init__(self, device: wgpu.GPUDevice, text: str, entry_point: str | None) -> None:
        self._device = device
        self._program = link_kernel(SourceText(text, "<kernel>"), Code())
        self._reflection = self._program.reflection()
        symbols = [linked.symbol for linked in self._program.declarations]
        entries = {s.item.name: s for s in symbols if s.item.attribute("compute")}
        name = entry_point or (next(iter(entries)) if len(entries) == 1 else "main")
        if name not in entries:
            raise ArgumentError(
                f"the shader has no @compute function `{name}`; "
                f"entry_point must be one of those that it has: {list(entries)}"
            )
        self._entry = entries[name]
        bound = [symbol for symbol in symbols if symbol.item.attribute("binding")]
        for symbol in bound:
            if self._numbers(symbol, "group") != [0]:
                raise symbol.place.error("a plan's kernel binds everything in `@group(0)`")
        self._variables = sorted(bound, key=lambda symbol: self._numbers(symbol, "binding"))

    def _numbers(self, symbol: Symbol, attribute: str) -> list[int]:
        found = symbol.item.attribute(attribute)
        arguments = found.arguments if found else ()
        return [int(self._reflection._value(symbol.module, each)) for each in arguments]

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

    def call(self, workgroups: Grid, args: Sequence[Any]) -> Call:
        arguments = tuple(map(self._argument, self._variables, args))
        return Call(self._program, self._entry.item.name, arguments, workgroups)

    def _argument(self, symbol: Symbol, given: Any) -> Argument:
        item, (number,) = symbol.item, self._numbers(symbol, "binding")
        if not item.words:
            assert item.type is not None
            return self._handle(number, item.name, item.type, given)
        if item.words[0] == "uniform":
            if not isinstance(given, wgpu.GPUBuffer):
                uniform = _uniform(item.name, self._reflection.declared_type(symbol), given)
                return buffer_argument(number, uniform, "uniform")
            return buffer_argument(number, self._whole(given, item.name, "UNIFORM"), "uniform")
        type = "storage" if "read_write" in item.words else "read-only-storage"
        return buffer_argument(number, self._whole(given, item.name, "STORAGE"), type)

    def _whole(self, buffer: Any, name: str, usage: str) -> Slice:
        if not isinstance(buffer, wgpu.GPUBuffer):
            raise ArgumentTypeError(f"`{name}` must be a GPUBuffer, not {type(buffer).__name__}")
        check_usage(buffer, usage)
        if buffer.size < 4:
            raise ArgumentError(f"{describe(buffer)} is empty, so it cannot be bound to `{name}`")
        return Slice(buffer, 0, buffer.size - buffer.size % 4)

    def _handle(self, number: int, name: str, type: Expression, given: Any) -> Argument:
        """A texture or a sampler. Nothing is filtered, so that every format can be bound."""
        kind, details = type.words[-1], [operand.words[-1] for operand in type.operands]
        if kind == "sampler" and isinstance(given, wgpu.GPUSampler):
            return Argument(number, {"sampler": {"type": "non-filtering"}}, given)
        if not details or not isinstance(given, wgpu.GPUTexture | wgpu.GPUTextureView):
            raise ArgumentTypeError(f"`{name}` is a {kind}, which a plan cannot bind to {given!r}")
        texture = texture_layout(f"{kind.replace('_storage', '')}<f32>", self._program)
        layout: dict[str, Any]
        if kind.startswith("texture_storage"):
            storage = {"format": details[0], "access": _TEXTURE_ACCESS.get(details[-1])}
            layout = {"storage_texture": {**storage, "view_dimension": texture["view_dimension"]}}
        else:
            layout = {"texture": texture_layout(f"{kind}<{details[0]}>", self._program)}
        if isinstance(given, wgpu.GPUTexture):
            check_device(given, self._device)
            Guard(self._device, [given]).check()
            given = given.create_view(dimension=texture["view_dimension"])
        return Argument(number, layout, given)


def _uniform(name: str, type: Type, given: Any) -> Uniform:
    """From a number, from a tuple of all its numbers, or from a mapping of a struct's members."""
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
    return Uniform(f"`{name}`", type.size, fields)
