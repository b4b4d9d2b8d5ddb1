"""Indexes captured arrays. An index out of range gives the nearest end, as for a tuple.

Lengths and strides reach the shader in uniforms, unless the function unpacks the array into a
tuple. A result such as a `Select`'s is only partly filled. An index is then clamped to the filled
rows, and a number outside them reads as 0. Such a table becomes a tuple only through `masked`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._kinds import HALVES
from gpureduce.ir._front_end._spans import small_span
from gpureduce.ir._front_end._values import (
    MAX_TUPLE_SIZE,
    PARTLY_FILLED,
    Group,
    Kind,
    Literal,
    Masked,
    Number,
    Table,
    TableAxis,
    Value,
    constant,
    describe,
    scalars_in,
)
from gpureduce.ir._param import FixedWord, Param

_ZERO, _ONE = Literal(0), Literal(1)
# Merging a variable after a branch or a loop needs numbers, so tables up to this size are loaded.
_MOST_IN_A_VARIABLE = 64


def _u32(builder: Builder, operation: str, *operands: Value) -> Number:
    return builder.apply(operation, Kind.U32, *operands)


def _layout_number(builder: Builder, table: Table, name: object, number: int) -> Value:
    """A length, a stride or an offset, from a uniform. A Param's never change, so are constants."""
    if isinstance(table.numbers, Param):
        return Literal(number)
    return builder.emit(ir.ReadParam, Kind.U32, FixedWord((table.name, name), number))


def _offset(builder: Builder, table: Table) -> Value:
    """Where the table's first number is."""
    place: Value = Literal(table.start)
    if isinstance(table.numbers, ir.StoredNumbers):
        origin = _layout_number(builder, table, "origin", table.origin)
        place = _u32(builder, "add", origin, place) if table.start else origin
    return _u32(builder, "add", place, table.shift) if table.shift else place


def _filled_end(builder: Builder, table: Table) -> Value:
    assert table.filling is not None
    count = _number(builder, table.filling.count)
    return _u32(builder, "multiply", count, Literal(table.filling.row_bytes))


def _length(builder: Builder, table: Table, axis: int) -> Value:
    length, stride = table.axes[axis]
    room = _layout_number(builder, table, ("length", len(table.axes) - axis), length)
    if not table.spans_rows(table.axes[axis]):
        return room
    place = _offset(builder, table)
    end = _u32(builder, "maximum", _filled_end(builder, table), place)
    rounded_up = _u32(builder, "add", _u32(builder, "subtract", end, place), Literal(stride - 1))
    return _u32(builder, "minimum", _u32(builder, "divide", rounded_up, Literal(stride)), room)


def length_of(builder: Builder, table: Table, axis: int = 0) -> Value:
    if table.spans_rows(table.axes[axis]):
        return builder.convert(_length(builder, table, axis), Kind.COUNT)
    return Literal(table.axes[axis].length)


def _check_has_axis(table: Table, axis: int) -> None:
    if axis >= len(table.axes):
        raise Refusal("There are too many indices for this array")


def _clamped(builder: Builder, index: Value, length: Value) -> Number:
    kind = builder.common_kind(index) if isinstance(index, Number) else Kind.I32
    if kind.is_long:
        index = builder.apply("minimum", kind, index, Literal(2**32 - 1))
    if kind in (Kind.I32, Kind.I64):
        from_end = builder.apply("maximum", kind, builder.apply("add", kind, index, length), _ZERO)
        is_negative = builder.apply("less", kind, index, _ZERO)
        index = builder.apply("select", kind, index, from_end, is_negative)
    last = _u32(builder, "subtract", _u32(builder, "maximum", length, _ONE), _ONE)
    return _u32(builder, "minimum", index, last)


def _shifted(builder: Builder, table: Table, by: Number) -> Table:
    return evolve(table, shift=_u32(builder, "add", table.shift, by) if table.shift else by)


def taken(builder: Builder, table: Table, axis: int, index: Value) -> Table:
    """The part at an index of one axis."""
    _check_has_axis(table, axis)
    (length, stride), number = table.axes[axis], constant(index)
    if number is not None and not -length <= number < length:
        raise Refusal(f"This index is out of range for {describe(table)}")
    rest = evolve(table, axes=table.axes[:axis] + table.axes[axis + 1 :], may_be_scalar=False)
    is_last = axis + 1 == len(table.axes)
    is_known = isinstance(table.numbers, Param) or (is_last and (number or 0) >= 0)
    if number is not None and is_known and not table.spans_rows(table.axes[axis]):
        return evolve(rest, start=table.start + int(number) % length * stride)
    step = _layout_number(builder, table, ("stride", len(table.axes) - axis), stride)
    place = _clamped(builder, index, _length(builder, table, axis))
    return _shifted(builder, rest, _u32(builder, "multiply", place, step))


def sliced(table: Table, axis: int, bounds: slice) -> Table | None:
    """The part within a slice of one axis, or None if the step is negative."""
    _check_has_axis(table, axis)
    length, stride = table.axes[axis]
    if table.spans_rows(table.axes[axis]) and min(bounds.start or 0, bounds.stop or 0) < 0:
        raise Refusal(PARTLY_FILLED)
    span = range(length)[bounds]
    axes = (*table.axes[:axis], TableAxis(len(span), stride * span.step), *table.axes[axis + 1 :])
    start = table.start + span.start * stride
    return evolve(table, axes=axes, start=start, may_be_scalar=False) if span.step > 0 else None


def field_of(table: Table, name: str) -> Table:
    fields: Any = isinstance(table.numbers, ir.StoredNumbers) and table.numbers.dtype.fields
    if not fields or name not in fields:
        known = f". It has {', '.join(fields)}" if fields else ""
        raise Refusal(f"This array has no field `{name}`{known}")
    dtype, offset, *_ = fields[name]
    inner = np.empty(dtype.shape, dtype.base)
    axes = (*table.axes, *map(TableAxis, inner.shape, inner.strides))
    numbers = evolve(table.numbers, dtype=dtype.base)  # type: ignore[misc]
    return evolve(table, numbers=numbers, axes=axes, start=table.start + offset)


def field_names(table: Table) -> tuple[str, ...]:
    return () if isinstance(table.numbers, Param) else table.numbers.dtype.names or ()


def rows_of(table: Table) -> tuple[Table, ...]:
    """The parts along the first axis, or the fields of a record."""
    if not table.axes and (names := field_names(table)):
        return tuple(field_of(table, name) for name in names)
    if not table.axes:
        raise Refusal("Expected a tuple, not a number")
    if table.spans_rows(table.axes[0]):
        raise Refusal(PARTLY_FILLED)
    if table.axes[0].length > MAX_TUPLE_SIZE:
        raise _too_large(table)
    return tuple(table[index] for index in range(table.axes[0].length))


def masked(builder: Builder, value: Value) -> Value:
    """A table whose length varies as a tuple of `Masked` rows. Any other value stays as it is."""
    if not (isinstance(value, Table) and value.axes and value.spans_rows(value.axes[0])):
        return value
    if value.axes[0].length > MAX_TUPLE_SIZE:
        raise _too_large(value)
    length, rows = _length(builder, value, 0), range(value.axes[0].length)
    return Group(tuple(Masked(value[n], _u32(builder, "less", Literal(n), length)) for n in rows))


def _too_large(table: Table) -> Refusal:
    return Refusal(
        f"This uses all of {describe(table)}, but a tuple holds at most {MAX_TUPLE_SIZE} values. "
        "Index the array, or loop over it in a `for` statement"
    )


def fetched(builder: Builder, value: Value) -> Value:
    """A captured value, as a function sees it."""
    if isinstance(value, Group):
        return Group(tuple(fetched(builder, item) for item in value.items), value.fields)
    return _within_count(builder, value) if isinstance(value, Table) else builder.fetch(value)


def _within_count(builder: Builder, table: Table) -> Table:
    """If the table is one row of a partly filled result, the nearest filled row instead."""
    if not table.filling or table.varies:
        return table
    row = Literal(table.filling.row_bytes)
    own = _u32(builder, "divide", _offset(builder, table), row)
    clamped = _clamped(builder, own, _number(builder, table.filling.count))
    # The difference wraps below zero, and so does the sum that it is added to.
    back = _u32(builder, "subtract", clamped, own)
    return _shifted(builder, table, _u32(builder, "multiply", back, row))


def _number(builder: Builder, table: Table) -> Value:
    numbers, place = table.numbers, _offset(builder, table)
    at = builder.read(place, Kind.U32)
    if isinstance(numbers, Param):
        return builder.emit(ir.ArrayLoad, builder.param_kind(numbers), numbers, at)
    _check_readable(numbers.dtype, table.origin + table.start)
    # A narrow number computes as an element of its type does.
    kind = HALVES.get(numbers.dtype.name) or Kind[numbers.type.name]
    span = small_span(numbers.dtype)
    if not numbers.bindings:
        return evolve(builder.convert(_ZERO, kind), span=span)
    stored = evolve(numbers, dtype=numbers.type.dtype) if numbers.is_widened else numbers
    number = builder.emit(ir.ArrayLoad, kind, stored, at)
    if span and numbers.is_widened:
        # A grouped `TopK` pads short groups with the greatest integer of 32 bits.
        number = builder.apply("minimum", kind, number, Literal(span.high))
    if table.filling:
        is_filled = _u32(builder, "less", place, _filled_end(builder, table))
        number = builder.apply("select", kind, _ZERO, number, is_filled)
    return evolve(number, span=span)


def _check_readable(dtype: np.dtype[Any], byte: int) -> None:
    is_number = dtype.kind in "biuf" or dtype.name == "bfloat16"
    if not is_number or dtype.itemsize > 8 or not dtype.isnative:
        raise Refusal(f"Shaders cannot read a field of {dtype}")
    if byte % min(dtype.itemsize, 4):
        raise Refusal(f"This {dtype} field is not aligned. Make the dtype with align=True")


def loaded(builder: Builder, value: Value) -> Value:
    """The value with each table loaded, as a number or a tuple."""
    if isinstance(value, Masked):
        return Masked(loaded(builder, value.value), value.is_filled)
    if isinstance(value, Group):
        items = tuple(loaded(builder, item) for item in value.items)
        is_same = all(a is b for a, b in zip(items, value.items, strict=True))
        return value if is_same else Group(items, value.fields)
    if not isinstance(value, Table):
        return value
    if value.may_be_scalar and value.size == 1:
        value = evolve(value, axes=())
    if value.size > MAX_TUPLE_SIZE:
        raise _too_large(value)
    if not value.axes and not field_names(value):
        return _number(builder, value)
    names = None if value.axes else field_names(value)
    return Group(tuple(loaded(builder, row) for row in rows_of(value)), names)


def loaded_if_small(builder: Builder, value: Value) -> Value:
    tables = (each for each in scalars_in(value) if isinstance(each, Table))
    is_small = all(each.size <= _MOST_IN_A_VARIABLE and not each.varies for each in tables)
    return loaded(builder, value) if is_small else value
