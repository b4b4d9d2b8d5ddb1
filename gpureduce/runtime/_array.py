"""`Array`: a buffer with a type and a shape."""

from __future__ import annotations

import math
import numbers
import reprlib
import threading
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike

from gpureduce._advice import advising, for_method
from gpureduce._axes import array_shape, axis_numbers
from gpureduce._boxes import Shape
from gpureduce._checks import flattened, instance_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.gpu import _native
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._guards import Guard, check_usage, describe
from gpureduce.gpu._readback import read_buffer, staging_for
from gpureduce.ir._core._nodes import StoredNumbers
from gpureduce.ir._front_end._values import Filling, Table, TableAxis
from gpureduce.ops._elements import element_dtype
from gpureduce.runtime._length import Length
from gpureduce.runtime._on_gpu import OnGpu
from gpureduce.runtime._view import Index, View

_Key = int | slice | EllipsisType | None
_TO_OFFSETS = (("following_words", None),)


class Array(OnGpu):
    """A buffer with a type and a shape. It serves wherever a buffer does, and has no arithmetic.

    This class describes a buffer of yours. `gr.asarray` uploads a host array, and `work.output` is
    a work's result.

    A field, an index, `reshape` and `transpose` give views, which copy nothing. An index is as in
    NumPy: integers, slices, `None` and `...`. A slice must have a positive step, and may not reach
    past an end. A loop over an array gives views of its rows.

    NumPy's functions, such as `np.sum(a)`, copy the array to the host and compute there. Python
    cannot see values on the GPU, so `a == 0` and `if a:` raise an error.

    Args:
        buffer: The buffer. Works need its usage `STORAGE`.
        dtype: The type of its elements, which may be structured.
        shape: The row-major shape, in which one length may be −1. The default is one axis over the
            whole buffer.

    Examples:
        >>> data = np.float32([1, 2, 3, 4, 5, 6])
        >>> device = gr.default_device()
        >>> buffer = device.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC")
        >>> points = gr.Array(buffer, np.float32, (-1, 3))
        >>> print(points[:, 0].numpy())
        [1. 4.]
    """

    __slots__ = ("_root", "_steps")
    # The `View` of a whole array, or the work whose output this is.
    _root: Any
    # The methods of `View` that lead from the root to this array, with their arguments.
    _steps: tuple[tuple[str, Any], ...]

    @advising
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
        """Where the elements lie now. A derived value that asks depends on the work's layout."""
        return self._within(self._work._output_view if self._work else self._root)

    def _within(self, view: View) -> View:
        """This array's part of a view of its root."""
        for method, argument in self._steps:
            view = getattr(view, method)(argument)
        return view

    def _as_meant(self, view: View | None = None) -> View:
        """This array's `view` as works and functions read it. See `Layout.as_meant`."""
        view, work = view or self._view(), self._work
        if work and (remedy := work._layout.padding_remedy):
            raise ArgumentError(
                f"{work!r} is padded with empty groups past the count of a Select or the like, "
                f"and another work would read that padding as data; {remedy}"
            )
        return work._layout.as_meant(view) if work else view

    def _current(self) -> View:
        """Like `_view`, but first calls the source functions of the work's chain."""
        return self._work._settled(self._view) if self._work else self._view()

    def _ends_in_channels(self) -> bool:
        """Whether the last axis holds all the channels that the array's work has read."""
        if not (self._work and self._work._layout.has_channels):
            return False
        own, whole, last = self._view(), self._work._output_view, len(self._work._layout.shape) - 1
        return own.shape[-1:] == (whole.shape[last],) and own.strides[-1] == whole.strides[last]

    def _offsets(self) -> Array:
        """The offsets that follow the groups in a work's output."""
        return Array._over(self._root, _TO_OFFSETS)

    def _filled_groups(self) -> Length | None:
        """If this is a work's offsets, how many of its groups exist. None means all."""
        return self._work._layout.filled_groups if self._steps == _TO_OFFSETS else None

    def _captured(self) -> Array:
        return self

    def _table(self, bindings: dict[Any, int]) -> Table:
        view = self._within(self._work._filled_view() if self._work else self._root)

        def bind(buffer: wgpu.GPUBuffer, start: int, end: int) -> int:
            return bindings.setdefault((buffer, start), len(bindings))

        def read(byte: int, dtype: DType) -> Any:
            number = View.of(view.buffer, dtype, (), byte)
            start, data = _read_span(number)
            return number.within(data, start)[()]

        return table_of(self._as_meant(view), len(bindings), bind, read)

    def _then(self, method: str, argument: Any) -> Array:
        """The view that a method of `View` makes of this array."""
        array = Array._over(self._root, (*self._steps, (method, argument)))
        # Report a bad index now, unless that would call a source function. A use checks it then.
        if self._work is None or not self._work._has_volatile_chain:
            array._view()
        return array

    @property
    def buffer(self) -> wgpu.GPUBuffer:
        """The whole buffer, also for a view of a part of it."""
        return self._current().buffer

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._current().dtype

    @property
    def shape(self) -> Shape:
        """The length of each axis. For the output of a `Select`, this is all the room."""
        return self._current().shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._current().size

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise ArgumentTypeError("a gr.Array of no axes has no length, and no rows to loop over")
        return shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: str | _Key | tuple[_Key, ...]) -> Array:
        if isinstance(key, str):
            return self._then("field", key)
        return self._then("take", tuple(map(_index, key if isinstance(key, tuple) else (key,))))

    def reshape(self, *shape: int | Sequence[int]) -> Array:
        """Gives a view of the same elements in another shape. It raises where NumPy would copy.

        Args:
            *shape: The lengths, one by one or as a tuple. One of them may be −1.
        """
        return self._then("reshaped", array_shape(shape[0] if len(shape) == 1 else shape, "shape"))

    def transpose(self, *axes: int | Sequence[int] | None) -> Array:
        """Gives a view with the axes in another order.

        Args:
            *axes: The order, one by one or as a tuple. The default reverses the axes.
        """
        order: Any = axes[0] if len(axes) == 1 else axes or None
        if order is not None:
            order = axis_numbers(order if np.iterable(order) else [order], "each of axes")
        return self._then("transposed", order)

    @property
    def T(self) -> Array:
        """A view with the axes in reverse order."""
        return self.transpose()

    def numpy(self) -> np.ndarray[Any, Any]:
        """Copies the array to the host, after all that was submitted. So does `np.asarray`.

        The buffer needs the usage `COPY_SRC`. A work that never ran is run first.

        Returns:
            A new NumPy array. For the output of a `Select`, it has only the selected rows.
        """
        view = self._within(self._work._filled_view() if self._work else self._root)
        if counted := rows_to_copy(view):
            return _read_filled(view, counted[1])
        start, data = _read_span(view)
        return view.within(data, start).copy()

    def write(self, values: ArrayLike) -> None:
        """Writes values from the host into the array.

        The buffer needs the usage `COPY_DST`, and for a view with gaps `COPY_SRC` too.

        Args:
            values: They are converted and broadcast, as by NumPy's `array[...] = values`.
        """
        view = self._current()
        check_usage(view.buffer, "COPY_DST")
        if any(map(np.ma.is_masked, flattened(values))):
            raise ArgumentError("a gr.Array has no mask; write the array's filled() data")
        # A write puts back the bytes between its elements, which could undo another thread's write.
        with vars(view.buffer).setdefault("_gpureduce_write_lock", threading.RLock()):
            # Writes are whole words, so what lies between or beside the elements is read first.
            if not view.has_gaps and view.offset % 4 == view.span % 4 == 0:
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

    def _is_same(self, other: Array) -> bool:
        return (self._root, self._steps) == (other._root, other._steps)

    def __eq__(self, other: object) -> bool:
        """Two views of the same elements are equal, so that an array can be a key of a dict."""
        if isinstance(other, Array) and self._is_same(other):
            return True
        return self._compared_with(other)

    def __ne__(self, other: object) -> bool:
        return self._compared_with(other)

    def _compared_with(self, other: object) -> bool:
        return self._refuse_comparison(other) if isinstance(other, OnGpu) else super().__eq__(other)

    def __hash__(self) -> int:
        # A dict would compare keys of one hash, and the indices -1 and -2 have the same.
        return hash((self._root, repr(self._steps) if self._steps else ""))

    def __bool__(self) -> NoReturn:
        raise ArgumentTypeError(
            "a gr.Array is neither true nor false in Python; test np.asarray(a), a.size, "
            "or gr.reduce(a, ops.any)"
        )

    # Type checkers should go on reporting these uses.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            call = name[0] != "_" and for_method(name)
            advice = f"; write {call}" if call else ""
            raise AttributeError(f"a gr.Array has no attribute {name!r}{advice}")

        def __setitem__(self, key: object, values: object) -> NoReturn:
            raise ArgumentTypeError("to write to a gr.Array, write a[index].write(values)")

    def __reduce__(self) -> NoReturn:
        raise ArgumentTypeError("a gr.Array is on one GPU, and cannot be pickled; use its numpy()")

    def __repr__(self) -> str:
        if self._work:
            return f"<Array over the output of {self._work!r}>"
        return f"<Array {self.dtype} {self.shape}>"


def _index(key: Any) -> Index:
    if key is None or key is ...:
        return key
    parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
    if not all(
        isinstance(part, numbers.Integral | None) and not isinstance(part, bool) for part in parts
    ):
        raise ArgumentTypeError(
            "a gr.Array takes a field's name, an index or a slice, None or ..., not "
            f"{reprlib.repr(key)}; for a mask, write gr.Select(a, mask=mask), and for an array of "
            "indices, gr.Map(indices, lambda i: a[i])"
        )
    if not isinstance(key, slice):
        return int(key)
    start, stop, step = (None if part is None else int(part) for part in parts)
    if step is None or step == 1:
        return start, stop
    if step < 1:
        raise ArgumentError(
            f"a slice of a gr.Array must have a positive step, not {step}; to reverse one axis, "
            "write gr.Map(gr.zip(a, gr.position), lambda _, at: a[-1 - at[0]])"
        )
    return start, stop, step


def _read_span(view: View) -> tuple[int, bytearray]:
    """The whole words that hold a view, and where they start."""
    start, end = view.offset - view.offset % 4, view.offset + view.span
    if not view.size:
        return 0, bytearray()
    check_usage(view.buffer, "COPY_SRC")
    check_reachable(view.buffer, end)
    return start, read_buffer(view.buffer, start, end + -end % 4 - start)


def _read_filled(view: View, row_bytes: int) -> np.ndarray[Any, Any]:
    staging = staging_for(_native.device_of(view.buffer), view.buffer.size, row_bytes)
    staging.copy_from(view.buffer)
    return filled_part(view, row_bytes, staging.take()).copy()


def filled_part(view: View, row_bytes: int, data: bytearray) -> np.ndarray[Any, Any]:
    """The elements in filled rows. `data` starts as the buffer does, and ends with their count."""
    return view.before(int.from_bytes(data[-4:], "little") * row_bytes).within(data, 0)


def check_reachable(buffer: wgpu.GPUBuffer, end: int) -> None:
    if end > buffer.size - buffer.size % 4:
        raise ArgumentError(
            f"shaders cannot reach the end of a buffer of {buffer.size} bytes; "
            "round its size up to a multiple of 4, and set count"
        )


def array_dtype(given: Any) -> DType:
    """Checks that shaders can read the type. A struct's fields are checked when they are read."""
    try:
        dtype: DType = np.dtype(given)
    except (TypeError, ValueError):
        return element_dtype(given, "dtype")
    if dtype.base.names is None or dtype.hasobject or not dtype.itemsize:
        element_dtype(None if given is None else dtype.base, "dtype")
    return dtype


def keep_type(view: View, counted_row_bytes: int = 0) -> None:
    """Notes on a buffer that the library made what it holds, for `kept_type` and `counted_rows`."""
    view.buffer._gpureduce_contents = view.dtype, view.size
    view.buffer._gpureduce_counted = counted_row_bytes, view.span


def counted_rows(view: View) -> tuple[View, int] | None:
    """If the view starts in a partly filled result: its count of rows, and the bytes of a row."""
    row_bytes, end = getattr(view.buffer, "_gpureduce_counted", (0, 0))
    if row_bytes and view.offset < end and not view.is_full:
        return View.of(view.buffer, np.dtype(np.uint32), (), view.buffer.size - 4), row_bytes
    return None


def rows_to_copy(view: View) -> tuple[View, int] | None:
    """`counted_rows` for a copy of the view. A view that has the count too is copied as it is."""
    has_count = view.offset + view.span >= view.buffer.size
    return None if has_count or not view.size else counted_rows(view)


def table_of(
    view: View,
    name: int,
    bind: Callable[[wgpu.GPUBuffer, int, int], int],
    read: Callable[[int, DType], Any] | None = None,
) -> Table:
    """How a function indexes a view. `bind` gives the number of a binding for a range of bytes."""
    buffer, end = view.buffer, view.offset + view.span
    check_usage(buffer, "STORAGE")
    check_reachable(buffer, end if view.size else 0)
    if end >= 1 << 32:
        raise ArgumentError("a function can capture only the first 4 GiB of a buffer")
    device = _native.device_of(buffer)
    alignment = binding_alignment(device)
    # A large buffer is bound in stretches. Each binding has one more word, since a number of 64
    # bits may straddle the end of a stretch.
    stretch = (binding_limit(device) - 4) // alignment * alignment
    first = view.offset // stretch * stretch
    starts = range(first, end, stretch) if view.size else ()
    bindings = tuple(bind(buffer, at, min(at + stretch + 4, end + -end % 4)) for at in starts)
    rows = counted_rows(view)
    return Table(
        StoredNumbers(view.element, bindings, first, stretch, read, view.narrow is not None),
        tuple(map(TableAxis, view.shape, view.strides)),
        name,
        view.offset,
        filling=Filling(table_of(rows[0], ~name, bind, read), rows[1]) if rows else None,
        may_be_scalar=True,
    )


def kept_type(buffer: wgpu.GPUBuffer) -> tuple[DType, int] | None:
    """The type and the number of the elements in a buffer that the library made."""
    return getattr(buffer, "_gpureduce_contents", None)
