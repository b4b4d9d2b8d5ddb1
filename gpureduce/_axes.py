"""`axis`, `keepdims` and `shape`, with NumPy's meanings."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import attrs
import numpy as np

from gpureduce._boxes import Shape, row_major_steps
from gpureduce._checks import integer
from gpureduce._errors import ArgumentError, ArgumentTypeError

T = TypeVar("T")

_MAX_DIMENSIONS = 64


class AxisError(ArgumentError, np.exceptions.AxisError):
    """An axis is out of range. It is also the error that NumPy raises for that."""


def _integers(value: Any, name: str, least: int) -> tuple[int, ...]:
    items = value if np.iterable(value) and not isinstance(value, str) else [value]
    return tuple(integer(least)(item, name) for item in items)


def axis_numbers(value: Any, name: str) -> int | tuple[int, ...]:
    if isinstance(value, str):
        raise ArgumentTypeError(
            f"{name} must be an integer, not {value!r}; for an xarray's dimension, write "
            f"{name}=array.get_axis_num({value!r})"
        )
    numbers = _integers(value, name, -sys.maxsize)
    return numbers if np.iterable(value) else numbers[0]


def array_shape(value: Any, name: str) -> Shape:
    shape = _integers(value, f"each length in {name}", -1)
    if shape.count(-1) > 1:
        raise ArgumentError(f"only one length in {name} can be -1, but it is {shape}")
    if len(shape) >= _MAX_DIMENSIONS:
        raise ArgumentError(f"{name} must have fewer than {_MAX_DIMENSIONS} axes")
    return shape


class Axis(NamedTuple):
    length: int
    stride: int


def simplified(axes: Iterable[Axis]) -> list[Axis]:
    """The same elements in the same order with the fewest axes, innermost first. At least one."""
    merged: list[Axis] = []
    for length, stride in reversed(list(axes)):
        if length == 0:
            return [Axis(0, 0)]
        if merged and stride == merged[-1].length * merged[-1].stride:
            merged[-1] = Axis(merged[-1].length * length, merged[-1].stride)
        elif length != 1:
            merged.append(Axis(length, stride))
    return merged or [Axis(1, 0)]


@attrs.frozen
class Axes:
    """A shape, which of its axes are reduced, and the order to take them in, outermost first."""

    shape: Shape
    is_reduced: tuple[bool, ...]
    order: tuple[int, ...]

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
        return cls(shape, tuple(k in reduced for k in range(rank)), tuple(range(rank)))

    def with_kept_axis(self, length: int) -> Axes:
        """With another, innermost axis."""
        return Axes(
            (*self.shape, length), (*self.is_reduced, False), (*self.order, len(self.shape))
        )

    def ordered(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        return tuple(per_axis[k] for k in self.order)

    def kept(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        return tuple(per_axis[k] for k in self.order if not self.is_reduced[k])

    def reduced(self, per_axis: Sequence[T]) -> tuple[T, ...]:
        return tuple(per_axis[k] for k in self.order if self.is_reduced[k])

    def joined(self, kept: Sequence[T], reduced: Sequence[T]) -> tuple[T, ...]:
        """The inverse of `kept` and `reduced`."""
        parts = iter(kept), iter(reduced)
        items = {k: next(parts[self.is_reduced[k]]) for k in self.order}
        return tuple(items[k] for k in range(len(items)))

    @property
    def results(self) -> int:
        return math.prod(self.kept(self.shape))

    @property
    def line_length(self) -> int:
        """How many elements go into each result."""
        return math.prod(self.reduced(self.shape))

    @property
    def index_steps(self) -> Shape:
        """What a step along each axis adds to an element's index within its line."""
        lengths = [n if gone else 1 for n, gone in zip(self.shape, self.is_reduced, strict=True)]
        return tuple(map(operator.mul, row_major_steps(lengths), self.is_reduced))

    def result_shape(self, keepdims: bool) -> Shape:
        pairs = zip(self.shape, self.is_reduced, strict=True)
        return tuple(1 if gone else length for length, gone in pairs if keepdims or not gone)
