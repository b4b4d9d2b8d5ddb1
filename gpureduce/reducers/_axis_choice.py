"""`axis`, `keepdims` and `shape`, with NumPy's meanings."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from gpureduce._boxes import Shape
from gpureduce._checks import integer
from gpureduce._errors import ArgumentError

T = TypeVar("T")

_MAX_DIMENSIONS = 64


class AxisError(ArgumentError, np.exceptions.AxisError):
    """An axis is out of range. It is also the error that NumPy raises for that."""


def _integers(value: Any, name: str, least: int) -> tuple[int, ...]:
    items = value if np.iterable(value) and not isinstance(value, str) else [value]
    return tuple(integer(least)(item, name) for item in items)


def axis_numbers(value: Any, name: str) -> int | tuple[int, ...]:
    numbers = _integers(value, name, -sys.maxsize)
    return numbers if np.iterable(value) else numbers[0]


def array_shape(value: Any, name: str) -> Shape:
    shape = _integers(value, f"each length in {name}", -1)
    if shape.count(-1) > 1:
        raise ArgumentError(f"only one length in {name} can be -1, but it is {shape}")
    if len(shape) >= _MAX_DIMENSIONS:
        raise ArgumentError(f"{name} must have fewer than {_MAX_DIMENSIONS} axes")
    return shape


def fitted(shape: Shape, count: int, padding: int) -> Shape:
    """The shape with its -1 worked out. It must have `count` elements, less up to `padding`."""
    known = math.prod(length for length in shape if length != -1)
    whole = tuple(count // max(known, 1) if length == -1 else length for length in shape)
    if not count - padding <= math.prod(whole) <= count:
        raise ArgumentError(
            f"shape={shape} does not fit the {count:,} elements that are read; check dtype, and "
            "set source_offset and count to read only a part of the buffer"
        )
    return whole


@attrs.frozen
class Axes:
    """A shape, and which of its axes are reduced."""

    shape: Shape
    is_reduced: tuple[bool, ...]

    @classmethod
    def of(cls, shape: Shape, axis: int | tuple[int, ...] | None) -> Axes:
        rank = len(shape)
        chosen = range(rank) if axis is None else (axis,) if isinstance(axis, int) else axis
        for number in chosen:
            if not -rank <= number < rank:
                raise AxisError(f"axis {number} is out of range for the shape {shape}")
        reduced = {number % rank for number in chosen}
        if len(reduced) < len(chosen):
            raise ArgumentError(f"axis={axis} names an axis of the shape {shape} twice")
        return cls(shape, tuple(k in reduced for k in range(rank)))

    def kept(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        return tuple(x for x, gone in zip(per_axis, self.is_reduced, strict=True) if not gone)

    def reduced(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        return tuple(x for x, gone in zip(per_axis, self.is_reduced, strict=True) if gone)

    def joined(self, kept: Sequence[T], reduced: Sequence[T]) -> tuple[T, ...]:
        """The inverse of `kept` and `reduced`."""
        parts = iter(kept), iter(reduced)
        return tuple(next(parts[gone]) for gone in self.is_reduced)

    @property
    def results(self) -> int:
        return math.prod(self.kept(self.shape))

    @property
    def line_length(self) -> int:
        """How many elements go into each result."""
        return math.prod(self.reduced(self.shape))

    def result_shape(self, keepdims: bool) -> Shape:
        kept = self.kept(self.shape)
        return self.joined(kept, [1] * sum(self.is_reduced)) if keepdims else kept
