"""What a tensor holds: a recipe for its data, which nothing ever writes to.

`open()` follows the recipe as far as it must, and gives a NumPy array or a `BoxReader`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol

import attrs
import numpy as np

from gpureduce._boxes import Box, Shape, box_shape
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import NumPyArray
from gpureduce.inputs._foreign import loaded, whole_array


class Contents(Protocol):
    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def open(self) -> NumPyArray | BoxReader: ...


@attrs.frozen(eq=False)
class BoxReader:
    """Data that is read a box at a time. `read` gets whole boxes, never empty or with steps."""

    shape: Shape
    dtype: np.dtype[Any]
    read: Callable[[Box], NumPyArray]
    # The file's own type, where that is decoded to `dtype`.
    stored_type: str | None = None

    def open(self) -> BoxReader:
        return self

    def __getitem__(self, slices: Box) -> NumPyArray:
        padded = slices + (slice(None),) * (len(self.shape) - len(slices))
        spans = [range(*part.indices(n)) for part, n in zip(padded, self.shape, strict=True)]
        if not all(spans):
            return np.empty([len(span) for span in spans], self.dtype)
        box = tuple(slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans)
        steps = tuple(slice(None, None, span.step) for span in spans)
        return read_box(self.read(box), steps)


@attrs.frozen(eq=False)
class Whole:
    """Data that comes all at once."""

    shape: Shape
    dtype: np.dtype[Any]
    open: Callable[[], NumPyArray]


def contents_of(array: Any) -> Contents:
    """Wraps an array without reading it. Arrays such as h5py's and zarr's are read box by box."""
    if isinstance(array, BoxReader):
        return array
    shape, dtype = tuple(getattr(array, "shape", ())), getattr(array, "dtype", None)
    is_sliceable = bool(shape) and hasattr(array, "__getitem__")
    if is_sliceable and isinstance(dtype, np.dtype) and not isinstance(array, np.ndarray):
        return BoxReader(shape, dtype, lambda box: loaded(array[box]))
    if isinstance(array, list | tuple):
        try:
            array = whole_array(array)
        except ValueError as error:
            raise ArgumentError(f"a tensor's list must form an array: {error}") from None
    # A view of its own, whose shape the caller cannot change.
    held = whole_array(array).view()
    if held.dtype.hasobject:
        raise ArgumentTypeError(f"a tensor holds an array of numbers, not {type(array).__name__}")
    return Whole(held.shape, held.dtype, lambda: held)


def read_box(opened: NumPyArray | BoxReader, box: Box) -> NumPyArray:
    """Like `opened[box]`, but a NumPy array of no axes stays an array and not a scalar."""
    return opened[box] if box or isinstance(opened, BoxReader) else opened


def copy_of(contents: Contents) -> NumPyArray:
    data = read_box(contents.open(), ())
    return np.array(data, order="C", subok=np.ma.isMaskedArray(data))


@attrs.frozen(eq=False)
class Part:
    """A box of other contents."""

    whole: Contents
    box: Box

    @property
    def shape(self) -> Shape:
        return box_shape(self.box)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.whole.dtype

    def open(self) -> NumPyArray | BoxReader:
        opened = self.whole.open()
        if isinstance(opened, np.ndarray):
            return opened[self.box]

        def read(inner: Box) -> NumPyArray:
            pairs = zip(self.box, inner, strict=True)
            return opened[tuple(slice(a.start + b.start, a.start + b.stop) for a, b in pairs)]

        return BoxReader(self.shape, self.dtype, read)


@attrs.frozen(eq=False, slots=False)
class Transformed:
    """Other contents after a function, which gets a copy and so may work in place."""

    before: Contents
    fn: Callable[[NumPyArray], Any]

    @property
    def shape(self) -> Shape:
        return self._shape_and_dtype[0]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._shape_and_dtype[1]

    @functools.cached_property
    def _shape_and_dtype(self) -> tuple[Shape, np.dtype[Any]]:
        """Found by trying `fn` on zeros, which take no memory until they are written."""
        try:
            with np.errstate(all="ignore"):
                after = self._apply(np.zeros(self.before.shape, self.before.dtype))
        except Exception:
            # Zeros do not suit every function. A real mistake is raised again here.
            after = self._apply(copy_of(self.before))
        return after.shape, after.dtype

    def open(self) -> NumPyArray:
        after = self._apply(copy_of(self.before))
        form = vars(self).setdefault("_shape_and_dtype", (after.shape, after.dtype))
        if form != (after.shape, after.dtype):
            raise ArgumentError(
                f"fn gave {after.dtype}{list(after.shape)} for the data but {form[1]}"
                f"{list(form[0])} for zeros; its shape and dtype must not depend on the values"
            )
        return after

    def _apply(self, data: NumPyArray) -> NumPyArray:
        after: NumPyArray = np.asanyarray(result := self.fn(data))
        if after.dtype.hasobject:
            raise ArgumentTypeError(f"fn must return an array of numbers, not {result!r:.60}")
        return after
