"""From a call of a kernel that is written in Python to its shader and its dispatch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._memo import memoised
from gpureduce.algorithms._staging import stage
from gpureduce.gpu._code import ShaderParts
from gpureduce.gpu._device import binding_limit
from gpureduce.gpu._dispatch import Grid, Slice
from gpureduce.gpu._guards import check_device, check_usage
from gpureduce.inputs._array import facts_of
from gpureduce.ir import BufferParameter
from gpureduce.ir._back_ends._interpret import flatten_argument
from gpureduce.ir._back_ends._wgsl import Shader, to_shader
from gpureduce.ir._front_end._from_python import argument_for, buffer_of
from gpureduce.ir._front_end._translate import ArgumentType, defaults_for, translate
from gpureduce.ir._front_end._values import Captured, GroupShape, Kind, ValueShape, type_of
from gpureduce.ir._grid import Size, as_triple, workgroup_size_for
from gpureduce.ir._param import default_type
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures, arrays_in
from gpureduce.runtime._proxies import Scratch
from gpureduce.runtime._recording import Dispatch, Kernel, Recording
from gpureduce.runtime._view import View, check_numbers
from gpureduce.wesl._sources import SourceText


@attrs.frozen(eq=False)
class Call:
    """A `gr.kernel` with the arguments that it was called with."""

    device: wgpu.GPUDevice
    name: str
    function: Captured
    annotations: Mapping[str, Any]
    # By parameter: buffers, `Array`s, numbers and tuples of numbers.
    arguments: Mapping[str, Any]
    threads: Size | None
    workgroup_size: Size | None

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The arrays among the arguments, and the arrays that the function captured."""
        return arrays_in((self.function, *self.arguments.values()))


@attrs.frozen
class Launch:
    """A call with the types and sizes that its arguments have now, before anything is compiled.

    `shader` has the WGSL, the bindings and the layout of the one uniform struct. `scalars` fill
    that struct's `scalar0`, `scalar1`, ... and are in the order of the function's parameters.
    """

    device: wgpu.GPUDevice
    kernel: Kernel
    shader: Shader
    buffers: tuple[View, ...]
    captured: Mapping[str, Slice]
    scalars: tuple[Any, ...]
    threads: Grid
    workgroups: Grid

    def recording(self) -> Recording:
        recording = Recording(self.device)
        if 0 in self.threads:
            recording.spares.append(self.kernel)
            return recording
        writes = [not parameter.read_only for parameter in self.shader.buffers]
        also_read = [each.buffer for each in self.captured.values()]
        slices, before, after = stage(self.device, self.buffers, writes, also_read, Scratch)
        uniforms = self.shader.pack(self.threads, self.scalars)
        resources: dict[str, Any] = dict(zip(self.shader.names, slices, strict=True))
        resources["uniforms"] = uniforms + bytes(-len(uniforms) % 16)
        recording.dispatches += [*before, Dispatch(self.kernel, resources, self.workgroups), *after]
        return recording.finish()


def kernel_launch(call: Call, captures: Captures) -> Launch:
    """Checks the arguments, and translates the function for their types."""
    device, views, scalars = call.device, {}, []
    given = {n: v._view() if isinstance(v, Array) else v for n, v in call.arguments.items()}
    types = [_type_for(n, v, call.annotations.get(n), Kind.F32) for n, v in given.items()]
    if defaults_for(types).float_kind is Kind.F64:
        types = [
            _type_for(n, v, call.annotations.get(n), Kind.PYTHON_F64) for n, v in given.items()
        ]
    for (name, value), type in zip(given.items(), types, strict=True):
        if isinstance(type, BufferParameter):
            views[name] = _view_for(name, value, type.element.dtype, device)
        else:
            scalars += flatten_argument(value, type_of(type), f"Argument {name}")
    if not views:
        raise ArgumentError("A kernel needs a buffer or an array among its arguments")
    buffers = tuple(views.values())
    grid = as_triple(buffers[0].size if call.threads is None else call.threads, "threads", 0)
    size = workgroup_size_for(grid, call.workgroup_size)
    function = captures.typed(call.function)
    shader, kernel = _shader(call.name, function, tuple(types), frozenset(device.features), size)
    workgroups = shader.workgroups(grid, device.limits["max-compute-workgroups-per-dimension"])
    launch = Launch(
        device, kernel, shader, buffers, captures.resources, tuple(scalars), grid, workgroups
    )
    _check_limits(launch)
    _check_buffers(launch)
    return launch


@memoised
def _shader(
    name: str,
    captured: Captured,
    types: tuple[ArgumentType, ...],
    features: frozenset[str],
    size: Grid,
) -> tuple[Shader, Kernel]:
    translated = translate(captured, types)
    if translated.shape is not None:
        reason = "A kernel cannot return a value. Store it in a buffer"
        raise captured.definition.source.error(captured.definition.node, reason)
    shader = to_shader(translated.kernel, features, size, captured.definition)
    return shader, Kernel(SourceText(shader.text, f"<kernel {name}>"), ShaderParts())


def _type_for(name: str, value: Any, annotation: Any, python_float: Kind) -> ArgumentType:
    """A buffer holds float32, unless it is annotated or the library made it."""
    if annotation not in (None, Any, np.ndarray, wgpu.GPUBuffer, Array):
        return argument_for(annotation)
    if isinstance(value, View):
        check_numbers(value)
        return buffer_of(value.dtype)
    if isinstance(value, wgpu.GPUBuffer):
        kept = facts_of(value).get("dtype")
        return buffer_of(kept if kept is not None and kept.itemsize >= 4 else np.float32)
    return _shape_for(name, value, python_float)


def _shape_for(name: str, value: Any, python_float: Kind) -> ValueShape:
    if isinstance(value, tuple) and value:
        items = tuple(_shape_for(name, item, python_float) for item in value)
        return GroupShape(items, getattr(value, "_fields", None))
    if isinstance(value, float):
        return python_float
    return Kind[default_type(value, f"Argument {name}, if not a buffer or an array,").name]


def _view_for(name: str, value: Any, dtype: np.dtype[Any], device: wgpu.GPUDevice) -> View:
    if isinstance(value, wgpu.GPUBuffer):
        value = View.of(value, dtype, (value.size // dtype.itemsize,))
    if not isinstance(value, View) or value.dtype != dtype:
        found = getattr(value, "dtype", type(value).__name__)
        raise ArgumentTypeError(f"`{name}` must be a GPUBuffer or an array of {dtype}, not {found}")
    if (size := value.size * dtype.itemsize) > (limit := binding_limit(device)):
        raise ArgumentError(f"`{name}` has {size:,} bytes, but this device binds at most {limit:,}")
    check_device(value.buffer, device)
    check_usage(value.buffer, "STORAGE")
    return value


def _check_limits(launch: Launch) -> None:
    """Vulkan checks none of the workgroup's limits, and wgpu the grid's only after recording."""
    limits, size = launch.device.limits, launch.shader.workgroup_size
    axes = tuple(limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
    most = limits["max-compute-invocations-per-workgroup"]
    if math.prod(size) > most or any(n > limit for n, limit in zip(size, axes, strict=True)):
        raise ArgumentError(
            f"workgroup_size {size} is too large: this device allows {axes}, and {most} in all"
        )
    if max(launch.workgroups) > limits["max-compute-workgroups-per-dimension"]:
        raise ArgumentError(
            f"threads={launch.threads} needs too many workgroups of {size}. Put the long axis first"
        )
    if len(launch.buffers) > (most := limits["max-storage-buffers-per-shader-stage"]):
        raise ArgumentError(f"A kernel on this device takes at most {most} buffers")


def _check_buffers(launch: Launch) -> None:
    for parameter, view in zip(launch.shader.buffers, launch.buffers, strict=True):
        if view.size == 0 and 0 not in launch.threads:
            raise ArgumentError(f"`{parameter.name}` is empty, and an empty buffer cannot be bound")
        twins = [
            each
            for each in launch.buffers
            if (each.buffer, each.offset, each.span) == (view.buffer, view.offset, view.span)
        ]
        if not parameter.read_only and len(twins) > 1:
            raise ArgumentError(
                f"The kernel writes to `{parameter.name}`, which is also given as another "
                "argument. To work in place, read and write through one parameter."
            )
