"""What a Python expression stands for while a function is translated.

Only a `Number` exists at run time. Tuples, tables, functions and constants are resolved away.
A *static type* is all that the translator knows of a value's type: a `Kind`, an `Interval` for an
integer with known bounds, or a `StaticTuple` of those.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._operations import OPERATIONS
from gpureduce.ir._core._types import TupleType, Type
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._definition import Definition
from gpureduce.ir._front_end._kinds import HALF_ROUNDINGS, Defaults, wider
from gpureduce.ir._front_end._kinds import Kind as Kind
from gpureduce.ir._front_end._spans import Span, exact_spans, hull
from gpureduce.ir._grid import ThreadAxis
from gpureduce.ir._param import Param

MAX_TUPLE_SIZE = 1024
TOO_MANY_ITEMS = f"A tuple may hold at most {MAX_TUPLE_SIZE} values. Index a gr.Array instead"
PARTLY_FILLED = (
    "This array's length is known only on the GPU, so it cannot be used whole here. Index it, or "
    "loop over it with `for x in array` or `for i in range(len(array))`"
)


@frozen
class Literal:
    """A constant. Some of NumPy's scalars have a `kind`; others adapt to what they meet."""

    value: bool | int | float | str | None = field(eq=repr)
    kind: Kind | None = None
    # NumPy rounds a Python float to compare it with a half float, but does not round its own.
    is_numpy_float: bool = False
    # For NumPy's integers of 8, 16 and 64 bits, whose arithmetic is exact.
    span: Span | None = None


@frozen
class Number:
    """A scalar that is computed at run time. An exact integer has its bounds in `span`."""

    register: ir.Register
    kind: Kind
    span: Span | None = None
    # For `int(x)` of a float, x. The integer saturates, so a conversion to a float reads x instead.
    truncated: Number | None = None


@frozen
class Group:
    """A tuple. A named tuple has `fields`."""

    items: tuple[Value, ...]
    fields: tuple[str, ...] | None = None
    size: int = field(init=False, eq=False)

    def __attrs_post_init__(self) -> None:
        size = sum(item.size + 1 if isinstance(item, Group) else 1 for item in self.items)
        if size > MAX_TUPLE_SIZE:
            raise Refusal(TOO_MANY_ITEMS)
        object.__setattr__(self, "size", size)


class TableAxis(NamedTuple):
    length: int
    stride: int


@frozen
class Filling:
    """The filled part of a result whose length is on the GPU, such as a `Select`'s."""

    # One uint32: how many rows are filled, from the start of the buffer.
    count: Table
    row_bytes: int


@frozen
class Table:
    """A captured array, or a part of one. Only what a function indexes of it is loaded.

    The first number is at the offset `origin + start + shift`. Offsets and strides count bytes in a
    buffer, and numbers in a Param.
    """

    numbers: Param | ir.StoredNumbers
    axes: tuple[TableAxis, ...]
    # Tells apart the captured arrays of one work.
    name: int = 0
    # The array's own offset. It goes into a uniform, so that moving the array compiles nothing.
    origin: int = 0
    # What constant indices and computed indices add.
    start: int = 0
    shift: Number | None = None
    filling: Filling | None = None
    # A whole captured array of one element may be used as that element.
    may_be_scalar: bool = False

    @classmethod
    def of_param(cls, param: Param) -> Table:
        steps = (math.prod(param.shape[axis + 1 :]) for axis in range(len(param.shape)))
        return cls(param, tuple(map(TableAxis, param.shape, steps)))

    @property
    def size(self) -> int:
        return math.prod(axis.length for axis in self.axes)

    def spans_rows(self, axis: TableAxis) -> bool:
        """Whether the axis crosses the rows of a partly filled result, so its length varies."""
        row = self.filling.row_bytes if self.filling else None
        return row is not None and (axis.stride >= row or axis.stride * axis.length > row)

    @property
    def varies(self) -> bool:
        return any(map(self.spans_rows, self.axes))

    @property
    def T(self) -> Table:
        return evolve(self, axes=self.axes[::-1])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.length for axis in self.axes)

    def __getitem__(self, index: int) -> Table:
        """A row at a constant index."""
        if not self.axes:
            raise IndexError("there are too many indices for this array")
        start = self.start + range(self.axes[0].length)[index] * self.axes[0].stride
        return evolve(self, axes=self.axes[1:], start=start, may_be_scalar=False)


@frozen
class Masked:
    """An item of a tuple that counts only if `is_filled` is true at run time. Otherwise it is 0.

    Such a tuple goes straight to `in`, or to a function such as `min`, and is never kept.
    """

    value: Value
    is_filled: Value


@frozen
class TupleClass:
    """A named tuple's class. `defaults` belong to the last fields."""

    fields: tuple[str, ...]
    defaults: tuple[Value, ...]


@frozen
class LibraryFunction:
    """A function of Python, math or NumPy, by its key in `LIBRARY`."""

    name: str


@frozen(cache_hash=True)
class Captured:
    """A function's code, with the values that it read from outside when it was captured."""

    definition: Definition
    outside: tuple[Value, ...]
    defaults: tuple[tuple[str, Value], ...] = ()


@frozen
class RangeValue:
    start: Value
    stop: Value
    step: Value


@frozen
class Unusable:
    """A variable that the paths into this point disagree about. Reading it is an error."""

    reason: str


Value = (
    Literal
    | Number
    | Group
    | Table
    | Masked
    | RangeValue
    | TupleClass
    | LibraryFunction
    | Captured
    | ir.BufferParameter
    | Unusable
    # These two become Numbers where they are first read.
    | Param
    | ThreadAxis
)
NONE = Literal(None)


@frozen
class GroupShape:
    items: tuple[ValueShape, ...]
    fields: tuple[str, ...] | None = None


ValueShape = Kind | Span | GroupShape


def describe(value: Value) -> str:
    match value:
        case Literal(None):
            return "None"
        case Literal(str()):
            return "a string"
        case Literal() | Number():
            return "a number"
        case Group(items):
            return f"a tuple of {len(items)}"
        case Table():
            return f"an array of the shape {value.shape}"
        case RangeValue():
            return "a range"
        case ir.BufferParameter():
            return "a buffer"
    return "a function"


def numeric(value: Value) -> Literal | Number:
    if isinstance(value, Number) or (
        isinstance(value, Literal) and isinstance(value.value, int | float)
    ):
        return value
    if isinstance(value, Masked) or (isinstance(value, Table) and value.varies):
        raise Refusal(PARTLY_FILLED)
    raise Refusal(f"Expected a number, not {describe(value)}")


def constant(value: Value) -> int | float | None:
    """The value of a constant number, or else None."""
    if isinstance(value, Literal) and isinstance(value.value, int | float):
        return value.value
    return None


def to_half(number: float, kind: Kind) -> float:
    with np.errstate(over="ignore"):
        return float(OPERATIONS[HALF_ROUNDINGS[kind]].evaluate(float(number)))


def fits_half(value: Value, kind: Kind) -> bool:
    """Whether a half float of this kind holds the value exactly."""
    number = constant(value)
    if number is None:
        return isinstance(value, Number) and value.kind is kind
    return to_half(number, kind) == number or number != number


def kind_of(value: Value, defaults: Defaults) -> Kind:
    value = numeric(value)
    if value.kind is not None:
        return value.kind
    number = constant(value)
    if not isinstance(number, int):
        return defaults.float_kind
    if isinstance(number, bool):
        return Kind.BOOL
    if not -(2**31) <= number < 2**32:
        return Kind.I64 if number < 0 else Kind.LONG_COUNT if number < 2**63 else Kind.U64
    return Kind.I32 if number < 0 else Kind.COUNT if number < 2**31 else Kind.U32


def scalar_shape(value: Value, defaults: Defaults) -> Kind | Span:
    if span := numeric(value).span:
        return span
    kind, number = kind_of(value, defaults), constant(value)
    if type(number) is int and numeric(value).kind is None and Span(number, number).fits:
        return Span(number, number)
    return kind


def shape_of(value: Value, defaults: Defaults, beside: ValueShape | None = None) -> ValueShape:
    """If the type `beside` is a half float that holds a constant, the constant takes that type."""
    if isinstance(value, Group) and value.items:
        others = dict(enumerate(beside.items)) if isinstance(beside, GroupShape) else {}
        items = (shape_of(item, defaults, others.get(n)) for n, item in enumerate(value.items))
        return GroupShape(tuple(items), value.fields)
    shape = scalar_shape(value, defaults)
    if isinstance(beside, Kind) and beside.is_half and shape is not Kind.F64:
        return beside if fits_half(value, beside) else shape
    return shape


def _join_scalars(a: Kind | Span, b: Kind | Span) -> Kind | Span:
    if a == b:
        return a
    if Kind.U64 in (a, b) and any(isinstance(each, Span) and each.low >= 0 for each in (a, b)):
        return Kind.U64  # Even if the other is held as an int64, which would lose the top bit.
    kind = wider(*kinds_in(a), *kinds_in(b))
    adapting = [each for each in (a, b) if isinstance(each, Span) and each.adapts]
    if kind is Kind.U64 and any(each.low < 0 for each in adapting):
        return Kind.I64
    # An np.uint32 that meets an int32 stays 32 bits wide, as hash functions need.
    is_hash = Kind.MODULAR in (a, b) and not adapting and not kind.is_long
    spans = [] if is_hash else exact_spans((a, b))
    return hull(spans).wrapped() if spans else kind


def join(a: ValueShape, b: ValueShape) -> ValueShape:
    """The narrowest type that holds both. A plain tuple takes the names of a named one."""
    if not isinstance(a, GroupShape) and not isinstance(b, GroupShape):
        return _join_scalars(a, b)
    if (
        isinstance(a, GroupShape)
        and isinstance(b, GroupShape)
        and len(a.items) == len(b.items)
        and (a.fields == b.fields or None in (a.fields, b.fields))
    ):
        return GroupShape(tuple(map(join, a.items, b.items)), a.fields or b.fields)
    raise Refusal(f"One value cannot be both {type_of(a)} and {type_of(b)}")


def join_for_good(old: ValueShape, new: ValueShape) -> ValueShape:
    """Like `join`, for a loop's variable or an accumulator. Bounds grow in jumps, to settle."""
    both = join(old, new)
    if isinstance(old, GroupShape) and isinstance(both, GroupShape):
        return evolve(both, items=tuple(map(join_for_good, old.items, both.items)))
    if not isinstance(both, Span) or both == old:
        return both
    # A counter that no element feeds stays 32 bits wide, like `global_id`.
    return both.kind if both.adapts and not both.kind.is_long else both.loosened()


def without_python_floats(shape: ValueShape) -> ValueShape:
    """For a function's result. A Param that has met no other float is returned as float32."""
    if isinstance(shape, GroupShape):
        return evolve(shape, items=tuple(map(without_python_floats, shape.items)))
    return Kind.F32 if isinstance(shape, Kind) and shape.is_python_float else shape


def type_of(shape: ValueShape) -> Type:
    if isinstance(shape, GroupShape):
        return TupleType(tuple(map(type_of, shape.items)), shape.fields)
    return kinds_in(shape)[0].scalar


def kinds_in(shape: ValueShape) -> list[Kind]:
    if isinstance(shape, GroupShape):
        return [kind for item in shape.items for kind in kinds_in(item)]
    return [shape.kind if isinstance(shape, Span) else shape]


def scalars_in(value: Value) -> list[Value]:
    if isinstance(value, Group):
        return [scalar for item in value.items for scalar in scalars_in(item)]
    return [value]


def assemble(shape: ValueShape, registers: Iterator[ir.Register]) -> Value:
    """A value of this type, which takes one register for each of its scalars."""
    if isinstance(shape, Kind):
        return Number(next(registers), shape)
    if isinstance(shape, Span):
        return Number(next(registers), shape.kind, shape)
    return Group(tuple(assemble(item, registers) for item in shape.items), shape.fields)
