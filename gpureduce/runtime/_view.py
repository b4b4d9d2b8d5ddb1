"""Where an array's elements lie in a buffer."""

from __future__ import annotations

import math
from types import EllipsisType
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axes, Axis, simplified
from gpureduce._boxes import Shape, ceil_div, row_major_steps
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.ops._elements import element_dtype

# As in NumPy, but a slice is the tuple of its start, its stop and perhaps its step.
Index = int | tuple[int | None, ...] | EllipsisType | None


class FieldError(ArgumentError, KeyError):
    __str__ = ArgumentError.__str__


class ArrayIndexError(ArgumentError, IndexError):
    pass


@attrs.frozen
class View:
    """`offset` and `strides` count bytes. The buffer may be a proxy."""

    buffer: Any
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0
    # Whether it lies in a result that has a count, but is sure to be full. See `Layout.as_meant`.
    is_full: bool = False
    # The elements' own type, such as int8, if each is stored in 32 bits. For records, a struct.
    narrow: DType | None = None

    @classmethod
    def of(cls, buffer: Any, dtype: DType, shape: Shape, offset: int = 0) -> View:
        """Row-major. As in NumPy, the axes of a subarray dtype become the last ones."""
        shape = (*shape, *dtype.shape)
        strides = tuple(step * dtype.base.itemsize for step in row_major_steps(shape))
        return cls(buffer, dtype.base, shape, strides, offset)

    @property
    def element(self) -> DType:
        """The type that works and functions take its elements for."""
        return self.dtype if self.narrow is None else self.narrow

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """The bytes from the start of its first element to the end of its last."""
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return last + self.dtype.itemsize if self.size else 0

    @property
    def has_gaps(self) -> bool:
        return self.span != self.size * self.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        """Whether its elements follow each other in row-major order."""
        inner, *outer = simplified(map(Axis, self.shape, self.strides))
        return not outer and (inner.length < 2 or inner.stride == self.dtype.itemsize)

    def field(self, name: str) -> View:
        fields: Any = self.dtype.fields or {}
        if name not in fields:
            known = f"it has {', '.join(map(repr, fields))}" if fields else f"it is {self.dtype}"
            raise FieldError(f"the array has no field {name!r}; {known}")
        inner = View.of(self.buffer, fields[name][0], (), self.offset + fields[name][1])
        return attrs.evolve(
            inner, shape=self.shape + inner.shape, strides=self.strides + inner.strides
        )

    def take(self, indices: tuple[Index, ...]) -> View:
        """Indexes the view as NumPy would, except that a slice may not reach past an end."""
        offset, axes = self.offset, map(Axis, self.shape, self.strides)
        kept = []
        for index in self._for_every_axis(indices):
            if index is None:
                kept.append(Axis(1, 0))
                continue
            length, stride = next(axes)
            if isinstance(index, int):
                if not -length <= index < length:
                    raise ArrayIndexError(f"index {index} is out of range for a length of {length}")
                offset += index % length * stride
                continue
            if any(abs(end or 0) > length for end in index[:2]):
                text = ":".join("" if part is None else str(part) for part in index)
                raise ArrayIndexError(
                    f"the slice [{text}] is out of range for a length of {length}; unlike NumPy, "
                    "a gr.Array does not clip a slice, so write min(stop, len(a))"
                )
            span = range(length)[slice(*index)]
            offset += span.start * stride
            # A step that is never taken may be too large for a shader.
            kept.append(Axis(len(span), stride * span.step if len(span) > 1 else stride))
        shape, strides = (tuple(axis[k] for axis in kept) for k in (0, 1))
        return attrs.evolve(self, shape=shape, strides=strides, offset=offset)

    def _for_every_axis(self, indices: tuple[Index, ...]) -> tuple[Any, ...]:
        """Puts whole slices in the place of `...`, or else at the end."""
        if indices.count(...) > 1:
            raise ArrayIndexError("an index can have only one ...")
        missing = len(self.shape) - len(indices) + indices.count(None) + indices.count(...)
        if missing < 0:
            raise ArrayIndexError(f"too many indices for an array of the shape {self.shape}")
        at = indices.index(...) if ... in indices else len(indices)
        return *indices[:at], *[(None, None)] * missing, *indices[at + 1 :]

    def transposed(self, order: tuple[int, ...] | None) -> View:
        """None reverses the axes."""
        order = tuple(reversed(range(len(self.shape)))) if order is None else order
        if not all(Axes.of(self.shape, order).is_reduced):
            raise ArgumentError(f"axes={order} must name every axis of the shape {self.shape}")
        shape, strides = (tuple(each[k] for k in order) for each in (self.shape, self.strides))
        return attrs.evolve(self, shape=shape, strides=strides)

    def reshaped(self, wanted: Shape) -> View:
        """One length may be -1."""
        known = math.prod(length for length in wanted if length != -1)
        shape = tuple(self.size // max(known, 1) if length == -1 else length for length in wanted)
        if math.prod(shape) != self.size:
            raise ArgumentError(
                f"an array of the shape {self.shape} cannot take the shape {wanted}"
            )
        if self.is_contiguous:
            return attrs.evolve(self, shape=shape, strides=View.of(None, self.dtype, shape).strides)
        evenly_spaced = list(simplified(map(Axis, self.shape, self.strides)))
        strides: list[int] = []
        for length in reversed(shape):
            if evenly_spaced[0].length == 1 and len(evenly_spaced) > 1:
                del evenly_spaced[0]
            left, stride = evenly_spaced[0]
            if left % length:
                raise ArgumentError(
                    f"this view of the shape {self.shape} has gaps or is transposed, so it cannot "
                    f"take the shape {wanted} without a copy"
                )
            strides.insert(0, stride)
            evenly_spaced[0] = Axis(left // length, stride * length)
        return attrs.evolve(self, shape=shape, strides=tuple(strides))

    def following_words(self, _: None) -> View:
        """The words from the end of the view to the end of its buffer."""
        start = self.offset + self.span + -self.span % 4
        return View.of(self.buffer, np.dtype(np.uint32), ((self.buffer.size - start) // 4,), start)

    def before(self, end: int) -> View:
        """The view, cut along the axis of its longest stride to end before the byte `end`."""
        if (excess := self.offset + self.span - end) <= 0 or not self.size:
            return self
        if not any(self.strides):
            raise ArrayIndexError("this element lies past the count of those that were found")
        axis = self.strides.index(max(self.strides))
        length = max(self.shape[axis] - ceil_div(excess, self.strides[axis]), 0)
        return self.take((*[(None, None)] * axis, (0, length)))

    def within(self, data: bytearray, start: int) -> np.ndarray[Any, Any]:
        """The view's elements in `data`, a copy of the buffer from the byte `start` on."""
        offset = self.offset - start if self.size else 0
        return np.ndarray(self.shape, self.dtype, data, offset, self.strides if self.size else None)


def check_numbers(view: View) -> None:
    """Raises unless shaders can read the view's elements as numbers."""
    if names := view.dtype.names:
        raise ArgumentTypeError(
            "dtype must be one of the types of numbers, but the source has the fields "
            f"{', '.join(map(repr, names))}; choose one, as in work.output[{names[0]!r}]"
        )
    unit = min(element_dtype(view.dtype, "the array's dtype").itemsize, 4)
    if math.gcd(unit, view.offset, *view.strides) != unit:
        raise ArgumentError(
            f"this {view.dtype} field does not start at multiples of {unit} bytes, so shaders "
            "cannot read it; make the dtype with align=True"
        )
