"""Finds the arrays within a property's value, and makes Params of those that functions captured."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce._reactive import Interpreted
from gpureduce.gpu._captured import StoredParam
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._guards import check_usage
from gpureduce.ir._front_end._definition import Definition
from gpureduce.ir._front_end._values import Group
from gpureduce.ir._param import Capturable
from gpureduce.runtime._array import Array, check_reachable
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View, check_numbers

# More would make long shaders, since each number is read by code of its own.
_MOST_CAPTURED = 64
# A buffer is cut into stretches of this size, and captured numbers in one share a binding.
_STRETCH_BYTES = 1 << 26
_SCALARS = frozenset({int, float})


def _replaced(value: Any, replace: Callable[[Array], Any]) -> Any:
    """A copy of `value` with each array replaced, also within tuples and our attrs objects."""
    if isinstance(value, Capturable):
        return replace(value._captured())
    if type(value) is tuple and not _SCALARS.issuperset(map(type, value)):
        items = tuple(_replaced(item, replace) for item in value)
        return value if all(a is b for a, b in zip(items, value, strict=True)) else items
    if type(value) is tuple or not attrs.has(type(value)) or isinstance(value, Definition):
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
        self._names: dict[tuple[Any, int], str] = {}

    def begin(self, device: wgpu.GPUDevice) -> Recording:
        """A recording that is ready for what was opened with these captures."""
        recording = Recording(device)
        for prelude in self.preludes:
            prelude(recording)
        return recording

    def typed(self, function: Any) -> Any:
        """A copy of a function or an operator, in which Params stand for the captured arrays."""
        return _replaced(function, self._captured)

    def _captured(self, array: Array) -> Any:
        view = array._view()
        if not 1 <= view.size <= _MOST_CAPTURED:
            raise ArgumentError(
                f"a function captures a gr.Array of the shape {view.shape}, but can use at most "
                f"{_MOST_CAPTURED} elements of one; capture an element, as in array[0]"
            )
        return self._value(view.reshaped(()) if view.size == 1 else view)

    def _value(self, view: View) -> Any:
        if view.shape:
            return Group(tuple(self._value(view.take((k,))) for k in range(view.shape[0])))
        if names := view.dtype.names:
            return Group(tuple(self._value(view.field(name)) for name in names), names)
        return self.param(view)

    def param(self, view: View, *, as_count: bool = False) -> StoredParam:
        """Binds the buffer of a view of one number, and gives the Param that reads it."""
        buffer, end = view.buffer, view.offset + view.dtype.itemsize
        check_numbers(view)
        check_usage(buffer, "STORAGE")
        check_reachable(buffer, end)
        stretch = view.offset // _STRETCH_BYTES
        name = self._names.setdefault((buffer, stretch), f"captured_{len(self._names)}_words")
        start = stretch * _STRETCH_BYTES
        size = max(
            end + -end % 4 - start, self.resources[name].size if name in self.resources else 0
        )
        self.resources[name] = Slice(buffer, start, size)
        return StoredParam(name, view.offset - start, view.dtype, "count" if as_count else "exact")
