"""`Array`: a buffer with a type and a shape."""

from __future__ import annotations

import math
import numbers
import threading
from typing import Any, NoReturn

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike

from gpureduce._axes import array_shape
from gpureduce._boxes import Shape
from gpureduce._checks import instance_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu import _native
from gpureduce.gpu._guards import Guard, check_usage, describe
from gpureduce.gpu._readback import read_buffer
from gpureduce.ir._param import Capturable
from gpureduce.ops._elements import DType, element_dtype
from gpureduce.runtime._view import Index, View


class Array(Capturable):
    """Describes a buffer of yours. `dtype` may be structured, and `shape` defaults to all of it.

    A field, an index, a slice and `reshape` give views, which copy nothing.
    """

    __slots__ = ("_root", "_steps")
    # The `View` of a whole array, or the work whose output this is.
    _root: Any
    # The methods of `View` that lead from the root to this array, with their arguments.
    _steps: tuple[tuple[str, Any], ...]

    def __init__(
        self, buffer: wgpu.GPUBuffer, dtype: DTypeLike, shape: int | Shape | None = None
    ) -> None:
        instance_of(wgpu.GPUBuffer, "a wgpu.GPUBuffer (gr.asarray uploads a host array)")(
            buffer, "buffer"
        )
        dtype = array_dtype(dtype)
        room = buffer.size // dtype.itemsize
        shape = (-1,) if shape is None else array_shape(shape, "shape")
        known = math.prod(length for length in shape if length != -1)
        shape = tuple(room // max(known, 1) if length == -1 else length for length in shape)
        if math.prod(shape) > room:
            raise ArgumentError(
                f"shape={shape} needs {math.prod(shape) * dtype.itemsize:,} bytes of {dtype}, but "
                f"{describe(buffer)} has {buffer.size:,}"
            )
        self._root, self._steps = View.of(buffer, dtype, shape), ()

    @classmethod
    def _over(cls, root: Any, steps: tuple[tuple[str, Any], ...] = ()) -> Array:
        array = cls.__new__(cls)
        array._root, array._steps = root, steps
        return array

    @property
    def _work(self) -> Any:
        return None if isinstance(self._root, View) else self._root

    @property
    def _device(self) -> wgpu.GPUDevice:
        return self._work.device if self._work else _native.device_of(self._root.buffer)

    def _view(self) -> View:
        """Where the elements lie now. A derived value that calls this follows later changes."""
        return self._within(self._work._output_view if self._work else self._root)

    def _within(self, view: View) -> View:
        """This array's part of a view of its root."""
        for method, argument in self._steps:
            view = getattr(view, method)(argument)
        return view

    def _current(self) -> View:
        return self._work._settled(self._view) if self._work else self._view()

    def _captured(self) -> Array:
        return self

    def _then(self, method: str, argument: Any) -> Array:
        array = Array._over(self._root, (*self._steps, (method, argument)))
        # A source that is a function is called only by a use, which checks the step too.
        if self._work is None or not self._work._has_volatile_chain:
            array._view()
        return array

    @property
    def buffer(self) -> wgpu.GPUBuffer:
        """The whole buffer, also for a view of a part of it."""
        return self._current().buffer

    @property
    def dtype(self) -> DType:
        return self._current().dtype

    @property
    def shape(self) -> Shape:
        return self._current().shape

    def __getitem__(self, key: str | int | slice | tuple[int | slice, ...]) -> Array:
        if isinstance(key, str):
            return self._then("field", key)
        return self._then("take", tuple(map(_index, key if isinstance(key, tuple) else (key,))))

    def reshape(self, *shape: Any) -> Array:
        return self._then("reshaped", array_shape(shape[0] if len(shape) == 1 else shape, "shape"))

    def numpy(self) -> np.ndarray[Any, Any]:
        """A copy on the host, after all that was submitted. A work that never ran is run."""
        view = self._within(self._work._filled_view() if self._work else self._root)
        start, data = _read_span(view)
        return view.within(data, start).copy()

    def write(self, values: ArrayLike) -> None:
        """Converts and broadcasts `values` as NumPy's `array[...] = values` does."""
        view = self._current()
        check_usage(view.buffer, "COPY_DST")
        # A write puts back what it read between its elements, which would undo another thread's.
        with vars(view.buffer).setdefault("_gpureduce_write_lock", threading.RLock()):
            # Writes are whole words, so what lies between or beside the elements is read first.
            if view.is_contiguous and view.offset % 4 == view.span % 4 == 0:
                start, data = view.offset, bytearray(view.span)
            else:
                start, data = _read_span(view)
            try:
                view.within(data, start)[...] = values
            except (TypeError, ValueError, OverflowError) as error:
                raise ArgumentError(f"cannot write these values to {self!r}: {error}") from None
            if view.size:
                with _native.submit_lock:
                    Guard(self._device, [view.buffer]).check()
                    self._device.queue.write_buffer(view.buffer, start, data)
                    # A write waits for the next submit, which must not find its buffer destroyed.
                    self._device.queue.submit([])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Array) and (self._root, self._steps) == (other._root, other._steps)

    def __hash__(self) -> int:
        return hash((self._root, self._steps))

    def __reduce__(self) -> NoReturn:
        raise ArgumentTypeError("a gr.Array is on one GPU, and cannot be pickled; use its numpy()")

    def __repr__(self) -> str:
        if self._work:
            return f"<Array over the output of {self._work!r}>"
        return f"<Array {self.dtype} {self.shape}>"


def _index(key: Any) -> Index:
    ends = (key.start, key.stop) if isinstance(key, slice) else (key,)
    if isinstance(key, slice) and key.step not in (None, 1):
        raise ArgumentError(f"a slice of a gr.Array must have the step 1, not {key.step}")
    if key is None or not all(
        isinstance(end, numbers.Integral | None) and not isinstance(end, bool) for end in ends
    ):
        raise ArgumentTypeError(
            f"a gr.Array takes a field's name, an index or a slice of step 1, not {key!r}"
        )
    start, *stop = (None if end is None else int(end) for end in ends)
    return (start, stop[0]) if stop else int(key)


def _read_span(view: View) -> tuple[int, bytearray]:
    """The whole words that hold a view, and where they start."""
    start, end = view.offset - view.offset % 4, view.offset + view.span
    if not view.size:
        return 0, bytearray()
    check_usage(view.buffer, "COPY_SRC")
    check_reachable(view.buffer, end)
    return start, read_buffer(view.buffer, start, end + -end % 4 - start)


def check_reachable(buffer: wgpu.GPUBuffer, end: int) -> None:
    if end > buffer.size - buffer.size % 4:
        raise ArgumentError(
            f"shaders cannot reach the end of a buffer of {buffer.size} bytes; "
            "round its size up to a multiple of 4, and set count"
        )


def array_dtype(given: Any) -> DType:
    """Numbers that shaders can read, or a struct. Its fields are checked when they are read."""
    try:
        dtype: DType = np.dtype(given)
    except (TypeError, ValueError):
        return element_dtype(given, "dtype")
    if dtype.base.names is None or dtype.hasobject or not dtype.itemsize:
        element_dtype(None if given is None else dtype.base, "dtype")
    return dtype


def keep_type(view: View, *, is_counted: bool = False) -> None:
    """Lets a buffer that the library made tell what it holds."""
    view.buffer._gpureduce_contents = view.dtype, view.size
    view.buffer._gpureduce_row_bytes = view.strides[0] if is_counted else None


def counted_rows(buffer: Any) -> tuple[View, int] | None:
    """For a result that is only partly filled: where its number of rows is, and a row's bytes."""
    if row_bytes := getattr(buffer, "_gpureduce_row_bytes", None):
        return View.of(buffer, np.dtype(np.uint32), (), buffer.size - 4), row_bytes
    return None


def kept_type(buffer: wgpu.GPUBuffer) -> tuple[DType, int] | None:
    """The type and the number of the elements in a buffer that the library made."""
    return getattr(buffer, "_gpureduce_contents", None)
