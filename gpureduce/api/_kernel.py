"""Whole compute kernels over buffers, written in Python."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, overload

import attrs
import numpy as np
import wgpu

from gpureduce._advice import advising
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell
from gpureduce.algorithms._kernel import Call, kernel_launch
from gpureduce.api._asarray import asarray
from gpureduce.gpu import _native
from gpureduce.gpu._device import binding_limit, default_device
from gpureduce.gpu._pipelines import PipelineCache, shared_cache
from gpureduce.inputs._array import view_of
from gpureduce.inputs._described import call_source
from gpureduce.ir._capture import PythonFunction, capture
from gpureduce.ir._front_end._from_python import declared_types
from gpureduce.ir._grid import Size, as_triple
from gpureduce.ir._param import Capturable
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures, arrays_in
from gpureduce.runtime._node import Node
from gpureduce.runtime._recording import Recording


class BoundKernel(Node):
    """A kernel with its arguments and thread count, ready to record any number of times."""

    def __init__(self, call: Call, cache: PipelineCache | None, args: tuple[Any, ...]) -> None:
        """`args` are the user's arguments. A pygfx source among them is asked again at each use."""
        if cache is not None and not isinstance(cache, PipelineCache):
            raise ArgumentTypeError(f"pipeline_cache must be a PipelineCache, not {cache!r}")
        self.__attrs_pre_init__()
        self.device, self.label, self._call = call.device, call.name, call
        given = zip(call.arguments, args, strict=True)
        self._volatile = {name: each for name, each in given if _is_source(each)}
        self._arrays = Cell(tuple(call.arguments[name] for name in self._volatile), "argument")
        self.pipeline_cache = shared_cache(call.device) if cache is None else cache
        self._links = {"argument": call.arrays}

    def __repr__(self) -> str:
        return f"<kernel {self.label}>"

    def _record(self, captures: Captures) -> Recording:
        current = dict(zip(self._volatile, self._arrays.get(), strict=True))
        call = attrs.evolve(self._call, arguments={**self._call.arguments, **current})
        return kernel_launch(call, captures).recording()

    def _refresh(self) -> bool:
        if self._volatile:
            self._arrays.set(tuple(map(_current_array, self._volatile.values())))
        return bool(self._volatile)


def _is_source(argument: Any) -> bool:
    """Whether it is a source that describes itself, such as one of pygfx's."""
    return hasattr(argument, "_describe")


def _current_array(source: Any) -> Array:
    given = call_source(source)
    if not isinstance(given.source, wgpu.GPUBuffer | Array):
        raise ArgumentTypeError("A kernel takes the source of a buffer, not that of a texture")
    return Array._over(view_of(given.source, given.facts))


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
        """Reads the values that the function captures, and compiles it for these arguments.

        Args:
            *args: The function's arguments. What it writes must be on the GPU.
            threads: A count, `(x, y)` or `(x, y, z)`. Exactly these threads run. The default is the
                length of the first buffer.
            device: The device to run on. The default is that of the arguments.
            pipeline_cache: Where to keep the pipeline. The default is the device's shared cache.

        Returns:
            An object with `commands(encoder)` and `dispatches(compute_pass)`.
        """
        call = self._call(args, threads, device)
        if written := written_host_arrays(call, args):
            raise ArgumentTypeError(
                f"The kernel writes to `{next(iter(written))}`, so bind needs a GPUBuffer for it. "
                "To fill a NumPy array, call the kernel instead."
            )
        bound = BoundKernel(call, pipeline_cache, args)
        bound._use()
        return bound

    def __call__(
        self,
        *args: Any,
        threads: Size | None = None,
        device: wgpu.GPUDevice | None = None,
        pipeline_cache: PipelineCache | None = None,
    ) -> None:
        """Submits the kernel now. If it writes to NumPy arrays, waits and copies them back.

        It takes the arguments of `bind`.
        """
        call = self._call(args, threads, device)
        written = written_host_arrays(call, args)
        for name, array in written.items():
            if not array.flags.writeable:
                raise ArgumentError(f"The kernel writes to `{name}`, but that array is read-only")
        BoundKernel(call, pipeline_cache, args)._use(submits=True).submit()
        for name, array in written.items():
            array[...] = call.arguments[name].numpy()

    def _call(
        self, args: tuple[Any, ...], threads: Size | None, device: wgpu.GPUDevice | None
    ) -> Call:
        """Reads captured values, and uploads the NumPy arrays among the arguments."""
        captured = capture(self._kernel_function)
        args = tuple(_current_array(each) if _is_source(each) else each for each in args)
        given = dict(zip(captured.definition.parameters, args, strict=False))
        if len(given) < len(args):
            names = ", ".join(captured.definition.parameters)
            raise ArgumentTypeError(f"The kernel takes ({names}), but got {len(args)} arguments")
        device = _device_for((*args, *arrays_in(captured)), device)
        uploads: dict[int, Any] = {}
        for name, value in given.items():
            if isinstance(value, np.ndarray):
                _check_uploadable(name, value, device)
                # An array that is given twice stays one array.
                if id(value) not in uploads:
                    uploads[id(value)] = asarray(value, device=device)
                given[name] = uploads[id(value)]
            elif isinstance(value, Capturable):
                given[name] = value._captured()
        name, declared = getattr(self, "__name__", "kernel"), declared_types(self._kernel_function)
        return Call(device, name, captured, declared, given, threads, self._workgroup_size)


@overload
def kernel(function: PythonFunction, *, workgroup_size: Size | None = None) -> PythonKernel: ...
@overload
def kernel(*, workgroup_size: Size | None = None) -> Callable[[PythonFunction], PythonKernel]: ...
@advising
def kernel(function: PythonFunction | None = None, *, workgroup_size: Size | None = None) -> Any:
    """Makes a compute kernel from a function of buffers and numbers, or from its text.

    The function runs once for each thread of a grid, and learns which thread it is from
    `gpureduce.ir.global_id`. Its parameters are buffers, `Array`s, works, host arrays, numbers,
    bools and tuples. Without an annotation, an array has its own type, a buffer holds float32, and
    an integer is int32. Arrays are indexed flat.

    Args:
        function: A `def`, or the text of one.
        workgroup_size: A count, `(x, y)` or `(x, y, z)`. The default is 256 threads, spread over
            the axes in use.

    Returns:
        The kernel. Call it to run it now, or call its `bind` to get an object to record. Both take
        the function's arguments, and `threads`, `device` and `pipeline_cache`.

    Examples:
        >>> from gpureduce.ir import global_id
        >>> @gr.kernel
        ... def scale(values, factor):
        ...     values[global_id.x] *= factor
        >>> values = np.float32([3, 1, 4])
        >>> scale(values, 2.0)
        >>> print(values)
        [6. 2. 8.]
    """
    if function is None:
        return functools.partial(PythonKernel, workgroup_size=workgroup_size)
    return PythonKernel(function, workgroup_size)


def _device_for(args: tuple[Any, ...], given: wgpu.GPUDevice | None) -> wgpu.GPUDevice:
    if given is not None and not isinstance(given, wgpu.GPUDevice):
        raise ArgumentTypeError(f"device must be a wgpu.GPUDevice, not {given!r}")
    owners = (
        _native.device_of(each) if isinstance(each, wgpu.GPUBuffer) else each._captured()._device
        for each in args
        if isinstance(each, wgpu.GPUBuffer | Capturable)
    )
    return given or next(owners, None) or default_device()


def _check_uploadable(name: str, array: np.ndarray[Any, Any], device: wgpu.GPUDevice) -> None:
    if np.ma.isMaskedArray(array):
        raise ArgumentTypeError(f"A kernel cannot see the mask of `{name}`. Give its filled() data")
    if array.nbytes > (limit := binding_limit(device)):
        raise ArgumentError(
            f"`{name}` has {array.nbytes:,} bytes, but this device binds at most {limit:,}"
        )


def written_host_arrays(call: Call, args: tuple[Any, ...]) -> dict[str, np.ndarray[Any, Any]]:
    """The NumPy arrays among `args` that the kernel writes to, by their parameters' names."""
    given = dict(zip(call.arguments, args, strict=True))
    if not any(isinstance(each, np.ndarray) for each in args):
        return {}
    for array in call.arrays:
        array._current()
    written = (
        each.name for each in kernel_launch(call, Captures()).shader.buffers if not each.read_only
    )
    return {name: given[name] for name in written if isinstance(given[name], np.ndarray)}
