"""Whole compute kernels over buffers, written in Python."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, overload

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu import _native
from gpureduce.gpu._code import Code
from gpureduce.gpu._device import default_device
from gpureduce.gpu._dispatch import Dispatch, Grid, Slice, Step, bind, record, record_pass
from gpureduce.gpu._guards import Guard, check_device, check_usage
from gpureduce.gpu._pipelines import PipelineCache, shared_cache
from gpureduce.gpu._readback import read_buffer
from gpureduce.ir import BufferParameter
from gpureduce.ir._capture import PythonFunction, capture
from gpureduce.ir._from_python import argument_for, buffer_of, declared_types
from gpureduce.ir._grid import Size, as_triple, workgroup_size_for
from gpureduce.ir._interpret import flatten_argument
from gpureduce.ir._param import default_type
from gpureduce.ir._translate import Argument, translate
from gpureduce.ir._values import Captured, GroupShape, Kind, Shape, type_of
from gpureduce.ir._wgsl import Shader, to_shader
from gpureduce.reducers._work import check_recorder
from gpureduce.wesl._sources import SourceText


@attrs.frozen
class Launch:
    """A kernel with its arguments, before anything is compiled.

    `shader` has the WGSL, the bindings and the layout of the one uniform struct. `scalars` fill
    that struct's `scalar0`, `scalar1`, ... and are in the order of the function's parameters.
    """

    device: wgpu.GPUDevice
    shader: Shader
    buffers: tuple[Slice, ...]
    scalars: tuple[Any, ...]
    threads: Grid
    workgroups: Grid


class BoundKernel:
    """A kernel with its arguments and thread count, ready to record any number of times."""

    def __init__(self, launch: Launch, cache: PipelineCache, label: str) -> None:
        self.device = launch.device
        self._launch, self._label = launch, label
        self._guard = Guard(launch.device, [each.buffer for each in launch.buffers])
        source = SourceText(launch.shader.text, f"<kernel {label}>")
        self._kernel = cache._kernel(launch.device, source, Code())
        self._latest: tuple[bytes, Dispatch] | None = None

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Records the kernel in a compute pass of its own. It never submits or waits."""
        check_recorder(encoder, wgpu.GPUCommandEncoder, self.device)
        record_pass(encoder, self._dispatches(), self._label)

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        """Records the kernel in the caller's pass, whose pipeline and group 0 it replaces."""
        check_recorder(compute_pass, wgpu.GPUComputePassEncoder, self.device)
        record(compute_pass, self._dispatches())

    def _dispatches(self) -> list[Dispatch]:
        self._guard.check()
        launch, latest = self._launch, self._latest
        if 0 in launch.threads:
            return []
        uniforms = launch.shader.pack(launch.threads, launch.scalars)
        if latest is None or latest[0] != uniforms:  # A Param has changed.
            values = np.frombuffer(uniforms, launch.shader.uniforms)[0]
            resources: dict[str, Any] = dict(zip(launch.shader.names, launch.buffers, strict=True))
            resources["uniforms"] = dict(zip(values.dtype.names, values, strict=True))
            step = Step(self._kernel, resources, launch.workgroups)
            latest = self._latest = uniforms, bind(self.device, step, self._label)
        return [latest[1]]


class PythonKernel:
    """A Python function that runs once for each thread of a grid. See `kernel`."""

    def __init__(self, function: PythonFunction, workgroup_size: Size | None = None) -> None:
        if workgroup_size is not None:
            as_triple(workgroup_size, "workgroup_size", 1)
        if isinstance(function, str):
            capture(function)  # Text can name nothing that is defined later, so check it now.
        elif inspect.isfunction(function) or inspect.ismethod(function):
            functools.update_wrapper(self, function)
        else:
            raise ArgumentTypeError(f"A kernel is a def or the text of one, not {function!r}")
        self._kernel_function, self._workgroup_size = function, workgroup_size

    def bind(
        self,
        *args: Any,
        threads: Size | None = None,
        device: wgpu.GPUDevice | None = None,
        pipeline_cache: PipelineCache | None = None,
    ) -> BoundKernel:
        """Reads captured values and compiles. `threads` defaults to the first buffer's length."""
        launch = self._launch(args, threads, device)
        if written := _written_arrays(launch, args):
            raise ArgumentTypeError(
                f"The kernel writes to `{written[0][0]}`, so bind needs a GPUBuffer for it. "
                "To fill a NumPy array, call the kernel instead."
            )
        return self._bound(launch, pipeline_cache)

    def __call__(
        self,
        *args: Any,
        threads: Size | None = None,
        device: wgpu.GPUDevice | None = None,
        pipeline_cache: PipelineCache | None = None,
    ) -> None:
        """Submits the kernel now. If it writes to NumPy arrays, waits and copies them back."""
        launch = self._launch(args, threads, device)
        written = _written_arrays(launch, args)
        for name, array, _ in written:
            if not array.flags.writeable:
                raise ArgumentError(f"The kernel writes to `{name}`, but that array is read-only")
        encoder = launch.device.create_command_encoder()
        self._bound(launch, pipeline_cache).commands(encoder)
        launch.device.queue.submit([encoder.finish()])
        for _, array, buffer in written:
            if array.size:
                values = np.frombuffer(read_buffer(buffer), array.dtype.name)
                array[...] = values.reshape(array.shape)

    def _bound(self, launch: Launch, cache: PipelineCache | None) -> BoundKernel:
        if cache is not None and not isinstance(cache, PipelineCache):
            raise ArgumentTypeError(f"pipeline_cache must be a PipelineCache, not {cache!r}")
        label = getattr(self, "__name__", "kernel")
        return BoundKernel(launch, shared_cache(launch.device) if cache is None else cache, label)

    def _launch(
        self, args: tuple[Any, ...], threads: Size | None, device: wgpu.GPUDevice | None
    ) -> Launch:
        """Checks the arguments, and translates the function for their types."""
        captured, declared = capture(self._kernel_function), declared_types(self._kernel_function)
        given = dict(zip(captured.definition.parameters, args, strict=False))
        if len(given) < len(args):
            names = ", ".join(captured.definition.parameters)
            raise ArgumentTypeError(f"The kernel takes ({names}), but got {len(args)} arguments")
        types = {name: _type_for(name, value, declared.get(name)) for name, value in given.items()}
        device = _device_for(args, device)

        buffers, scalars, lengths = {}, [], []
        for name, type in types.items():
            if isinstance(type, BufferParameter):
                buffers[name] = _slice_for(name, given[name], type.element.dtype, device)
                lengths.append(buffers[name].size // type.element.dtype.itemsize)
            else:
                scalars += flatten_argument(given[name], type_of(type), f"Argument {name}")
        if not buffers:
            raise ArgumentError("A kernel needs a buffer or an array among its arguments")

        grid = as_triple(lengths[0] if threads is None else threads, "threads", 0)
        size = workgroup_size_for(grid, self._workgroup_size)
        shader = _shader(captured, tuple(types.values()), frozenset(device.features), size)
        workgroups = shader.workgroups(grid, device.limits["max-compute-workgroups-per-dimension"])
        launch = Launch(device, shader, tuple(buffers.values()), tuple(scalars), grid, workgroups)
        _check_limits(launch)
        _check_buffers(launch, [given[name] for name in buffers])
        return launch


@overload
def kernel(function: PythonFunction, *, workgroup_size: Size | None = None) -> PythonKernel: ...
@overload
def kernel(*, workgroup_size: Size | None = None) -> Callable[[PythonFunction], PythonKernel]: ...
def kernel(function: PythonFunction | None = None, *, workgroup_size: Size | None = None) -> Any:
    """Makes a compute kernel from a function of buffers and numbers, or from its text.

    Call the result to run it now, or use its `bind` to get something to record. The function
    learns which thread it is from `gpureduce.ir.global_id`.
    """
    if function is None:
        return functools.partial(PythonKernel, workgroup_size=workgroup_size)
    return PythonKernel(function, workgroup_size)


@functools.lru_cache(maxsize=256)
def _shader(
    captured: Captured, types: tuple[Argument, ...], features: frozenset[str], size: Grid
) -> Shader:
    translated = translate(captured, types)
    if translated.shape is not None:
        reason = "A kernel cannot return a value. Store it in a buffer"
        raise captured.definition.source.error(captured.definition.node, reason)
    return to_shader(translated.kernel, features, size)


def _type_for(name: str, value: Any, annotation: Any) -> Argument:
    """A buffer holds float32 unless annotated, since it has no type of its own."""
    if annotation not in (None, Any, np.ndarray, wgpu.GPUBuffer):
        return argument_for(annotation)
    if isinstance(value, wgpu.GPUBuffer | np.ndarray):
        return buffer_of(getattr(value, "dtype", np.float32))
    return _shape_for(name, value)


def _shape_for(name: str, value: Any) -> Shape:
    if isinstance(value, tuple) and value:
        items = tuple(_shape_for(name, item) for item in value)
        return GroupShape(items, getattr(value, "_fields", None))
    return Kind[default_type(value, f"Argument {name}, if not a buffer or an array,").name]


def _device_for(args: tuple[Any, ...], given: wgpu.GPUDevice | None) -> wgpu.GPUDevice:
    if given is not None and not isinstance(given, wgpu.GPUDevice):
        raise ArgumentTypeError(f"device must be a wgpu.GPUDevice, not {given!r}")
    owners = (_native.device_of(each) for each in args if isinstance(each, wgpu.GPUBuffer))
    return given or next(owners, None) or default_device()


def _slice_for(name: str, value: Any, dtype: np.dtype[Any], device: wgpu.GPUDevice) -> Slice:
    """The whole elements of a buffer, or of an uploaded copy of an array."""
    if np.ma.isMaskedArray(value):
        raise ArgumentTypeError(f"A kernel cannot see the mask of `{name}`. Give its filled() data")
    is_array = isinstance(value, np.ndarray) and value.dtype.name == dtype.name
    if not is_array and not isinstance(value, wgpu.GPUBuffer):
        found = getattr(value, "dtype", type(value).__name__)
        raise ArgumentTypeError(f"`{name}` must be a GPUBuffer or an array of {dtype}, not {found}")
    size = value.nbytes if is_array else value.size - value.size % dtype.itemsize
    if size > (limit := device.limits["max-storage-buffer-binding-size"]):
        raise ArgumentError(f"`{name}` has {size:,} bytes, but this device binds at most {limit:,}")
    if is_array:
        data = np.ascontiguousarray(value, dtype) if size else bytes(4)
        value = device.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC")
    check_device(value, device)
    check_usage(value, "STORAGE")
    return Slice(value, 0, size)


def _written_arrays(
    launch: Launch, args: tuple[Any, ...]
) -> list[tuple[str, np.ndarray[Any, Any], wgpu.GPUBuffer]]:
    given = (each for each in args if isinstance(each, wgpu.GPUBuffer | np.ndarray))
    return [
        (parameter.name, value, bound.buffer)
        for parameter, value, bound in zip(
            launch.shader.buffers, given, launch.buffers, strict=True
        )
        if isinstance(value, np.ndarray) and not parameter.read_only
    ]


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


def _check_buffers(launch: Launch, given: list[Any]) -> None:
    for parameter, bound, value in zip(launch.shader.buffers, launch.buffers, given, strict=True):
        if bound.size == 0 and 0 not in launch.threads:
            raise ArgumentError(f"`{parameter.name}` is empty, and an empty buffer cannot be bound")
        if not parameter.read_only and sum(other is value for other in given) > 1:
            raise ArgumentError(
                f"The kernel writes to `{parameter.name}`, which is also given as another "
                "argument. To work in place, read and write through one parameter."
            )
