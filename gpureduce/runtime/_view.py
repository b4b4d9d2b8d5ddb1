"""Where an array's elements lie in a buffer."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axis, simplified
from gpureduce._boxes import Shape, row_major_steps
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.ops._elements import DType, element_dtype

# An index, or the start and stop of a slice.
Index = int | tuple[int | None, int | None]


class FieldError(ArgumentError, KeyError):
    __str__ = ArgumentError.__str__


class OutOfRangeError(ArgumentError, IndexError):
    pass


@attrs.frozen
class View:
    """`offset` and `strides` count bytes. The buffer may be a proxy."""

    buffer: Any
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def of(cls, buffer: Any, dtype: DType, shape: Shape, offset: int = 0) -> View:
        """Row-major. As in NumPy, the axes of a subarray dtype become the last ones."""
        shape = (*shape, *dtype.shape)
        strides = tuple(step * dtype.base.itemsize for step in row_major_steps(shape))
        return cls(buffer, dtype.base, shape, strides, offset)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """The bytes from the start of its first element to the end of its last."""
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return last + self.dtype.itemsize if self.size else 0

    @property
    def is_contiguous(self) -> bool:
        return self.span == self.size * self.dtype.itemsize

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
        """Indexes its first axes. Unlike in NumPy, a slice may not reach past an end."""
        if len(indices) > len(self.shape):
            raise OutOfRangeError(f"too many indices for an array of the shape {self.shape}")
        offset, axes = self.offset, list(zip(self.shape, self.strides, strict=True))
        kept = []
        for index, (length, stride) in zip(indices, axes, strict=False):
            if isinstance(index, int):
                if not -length <= index < length:
                    raise OutOfRangeError(f"index {index} is out of range for a length of {length}")
                offset += index % length * stride
                continue
            if any(abs(end or 0) > length for end in index):
                text = ":".join("" if end is None else str(end) for end in index)
                raise OutOfRangeError(
                    f"the slice [{text}] is out of range for a length of {length}"
                )
            span = range(length)[slice(*index)]
            offset += span.start * stride
            kept.append((len(span), stride))
        kept += axes[len(indices) :]
        shape, strides = (tuple(axis[k] for axis in kept) for k in (0, 1))
        return View(self.buffer, self.dtype, shape, strides, offset)

    def reshaped(self, wanted: Shape) -> View:
        """One length may be -1."""
        known = math.prod(length for length in wanted if length != -1)
        shape = tuple(self.size // max(known, 1) if length == -1 else length for length in wanted)
        if math.prod(shape) != self.size:
            raise ArgumentError(
                f"an array of the shape {self.shape} cannot take the shape {wanted}"
            )
        if self.is_contiguous:
            return View.of(self.buffer, self.dtype, shape, self.offset)
        evenly_spaced = list(simplified(map(Axis, self.shape, self.strides)))
        strides: list[int] = []
        for length in reversed(shape):
            if evenly_spaced[0].length == 1 and len(evenly_spaced) > 1:
                del evenly_spaced[0]
            left, stride = evenly_spaced[0]
            if left % length:
                raise ArgumentError(
                    f"this view of the shape {self.shape} has gaps, so it cannot take the shape "
                    f"{wanted} without a copy"
                )
            strides.insert(0, stride)
            evenly_spaced[0] = Axis(left // length, stride * length)
        return View(self.buffer, self.dtype, shape, tuple(strides), self.offset)

    def within(self, data: bytearray, start: int) -> np.ndarray[Any, Any]:
        """Its elements in a copy of the buffer's bytes from `start`."""
        offset = self.offset - start if self.size else 0
        return np.ndarray(self.shape, self.dtype, data, offset, self.strides if self.size else None)


def check_numbers(view: View) -> None:
    """Raises unless shaders can read its elements as numbers."""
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
