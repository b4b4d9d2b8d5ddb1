"""Finds the arrays within a property's value, and binds the arrays that functions captured."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce._reactive import Interpreted
from gpureduce.gpu._dispatch import Slice
from gpureduce.ir._back_ends._wgsl_loads import MOST_CAPTURED_BINDINGS, captured_name
from gpureduce.ir._front_end._definition import Definition
from gpureduce.ir._front_end._values import Table
from gpureduce.ir._param import Capturable, Word
from gpureduce.runtime._array import Array, table_of
from gpureduce.runtime._length import Length
from gpureduce.runtime._proxies import Scratch
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View

_SCALARS = frozenset({int, float})


def _replaced(value: Any, replace: Callable[[Array], Any]) -> Any:
    """A copy of `value` with each array replaced, also within tuples and our attrs objects."""
    if isinstance(value, Capturable):
        return replace(value._captured())
    if type(value) is tuple and not _SCALARS.issuperset(map(type, value)):
        items = tuple(_replaced(item, replace) for item in value)
        return value if all(a is b for a, b in zip(items, value, strict=True)) else items
    if type(value) is tuple or not attrs.has(type(value)) or isinstance(value, Definition | Table):
        return value
    if not type(value).__module__.startswith("gpureduce."):
        return value
    fields = [field for field in attrs.fields(type(value)) if field.init]
    before = tuple(getattr(value, field.name) for field in fields)
    if (after := _replaced(before, replace)) is before:
        return value
    copy = object.__new__(type(value))
    initialise = getattr(copy, "__attrs_init__", copy.__init__)
    initialise(**{field.alias: item for field, item in zip(fields, after, strict=True)})
    return copy


def arrays_in(value: Any) -> tuple[Array, ...]:
    found: dict[Array, Array] = {}
    value = value.meaning if type(value) is Interpreted else value
    _replaced(value, lambda array: found.setdefault(array, array))
    return tuple(found)


class Captures:
    """What a work's functions and keys need besides its sources: bindings, and earlier work."""

    def __init__(self) -> None:
        # Each records dispatches that must come first, such as those that find the edges of bins.
        self.preludes: list[Callable[[Recording], None]] = []
        self.resources: dict[str, Slice] = {}
        # The bits of the captured numbers that the shaders read from a uniform, like Params.
        self.words: dict[Word, int] = {}
        self._bindings: dict[tuple[Any, int], int] = {}
        self._tables: dict[View, Table] = {}

    def begin(self, device: wgpu.GPUDevice) -> Recording:
        """A new recording that starts with the preludes."""
        recording = Recording(device)
        for prelude in self.preludes:
            prelude(recording)
        return recording

    def shortest(self, lengths: list[Length]) -> Length:
        """The least of some lengths. If there are several, a prelude finds it on the GPU."""
        if len(lengths) == 1:
            return lengths[0]
        least = View.of(Scratch(4), np.dtype(np.uint32), ())

        def find(recording: Recording) -> None:
            for number, length in enumerate(lengths):
                recording.fill(least, length, keeps_less=number > 0)

        self.preludes.append(find)
        return Length(min(each.most for each in lengths), least)

    def typed(self, function: Any) -> Any:
        """A copy of a function or an operator, in which tables stand for the captured arrays."""
        return _replaced(function, self._table)

    def _table(self, array: Array) -> Table:
        view = array._as_meant()
        if view not in self._tables:
            self._tables[view] = table_of(view, len(self._tables), self._bind)
        return self._tables[view]

    def _bind(self, buffer: wgpu.GPUBuffer, start: int, end: int) -> int:
        number = self._bindings.setdefault((buffer, start), len(self._bindings))
        if number == MOST_CAPTURED_BINDINGS:
            raise ArgumentError(
                f"a work's functions can capture at most {MOST_CAPTURED_BINDINGS} buffers; put "
                "small arrays into one"
            )
        earlier = self.resources.get(captured_name(number))
        size = max(end - start, earlier.size if earlier else 0)
        self.resources[captured_name(number)] = Slice(buffer, start, size)
        return number
