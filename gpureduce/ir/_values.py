"""What a Python expression stands for while a function is translated.

Only a Number exists at run time. Tuples, functions and constants are resolved away.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator

from attrs import field, frozen

from gpureduce.ir import _nodes as ir
from gpureduce.ir._definition import Definition
from gpureduce.ir._errors import Refusal
from gpureduce.ir._grid import ThreadAxis
from gpureduce.ir._param import Param
from gpureduce.ir._types import Scalar, TupleType, Type

MAX_TUPLE_SIZE = 1024
TOO_MANY_ITEMS = f"A tuple may hold at most {MAX_TUPLE_SIZE} values. Use a loop or a buffer"


class Kind(enum.IntEnum):
    """A scalar type as Python code sees it. Where two meet, the later one wins.

    COUNT is an i32 that cannot be negative, such as the literal 1 or a loop counter. It gives way
    to u32, so that `x + 1` keeps the type of x.
    """

    BOOL = 0
    COUNT = 1
    U32 = 2
    I32 = 3
    F32 = 4
    F64 = 5

    @property
    def scalar(self) -> Scalar:
        return Scalar.I32 if self is Kind.COUNT else Scalar[self.name]

    @property
    def is_float(self) -> bool:
        return self >= Kind.F32


@frozen
class Literal:
    """A constant. Only a NumPy scalar has a `kind`; Python's numbers adapt to what they meet."""

    value: bool | int | float | str | None = field(eq=repr)
    kind: Kind | None = None


@frozen
class Number:
    register: ir.Register
    kind: Kind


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
class Range:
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
    | Range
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
    items: tuple[Shape, ...]
    fields: tuple[str, ...] | None = None


Shape = Kind | GroupShape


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
        case Range():
            return "a range"
        case ir.BufferParameter():
            return "a buffer"
    return "a function"


def numeric(value: Value) -> Literal | Number:
    if isinstance(value, Number) or (
        isinstance(value, Literal) and isinstance(value.value, int | float)
    ):
        return value
    raise Refusal(f"Expected a number, not {describe(value)}")


def constant(value: Value) -> int | float | None:
    """The value of a constant number, or else None."""
    if isinstance(value, Literal) and isinstance(value.value, int | float):
        return value.value
    return None


def kind_of(value: Value, float_kind: Kind) -> Kind:
    value = numeric(value)
    if value.kind is not None:
        return value.kind
    number = constant(value)
    if not isinstance(number, int):
        return float_kind
    if isinstance(number, bool):
        return Kind.BOOL
    return Kind.I32 if number < 0 else Kind.COUNT if number < 2**31 else Kind.U32


def shape_of(value: Value, float_kind: Kind) -> Shape:
    if isinstance(value, Group) and value.items:
        return GroupShape(tuple(shape_of(item, float_kind) for item in value.items), value.fields)
    return kind_of(value, float_kind)


def join(a: Shape, b: Shape) -> Shape:
    """The narrowest shape that holds both. A plain tuple takes the names of a named one."""
    if isinstance(a, Kind) and isinstance(b, Kind):
        return max(a, b)
    if (
        isinstance(a, GroupShape)
        and isinstance(b, GroupShape)
        and len(a.items) == len(b.items)
        and (a.fields == b.fields or None in (a.fields, b.fields))
    ):
        return GroupShape(tuple(map(join, a.items, b.items)), a.fields or b.fields)
    raise Refusal(f"One value cannot be both {type_of(a)} and {type_of(b)}")


def type_of(shape: Shape) -> Type:
    if isinstance(shape, Kind):
        return shape.scalar
    return TupleType(tuple(map(type_of, shape.items)), shape.fields)


def kinds_in(shape: Shape) -> list[Kind]:
    if isinstance(shape, Kind):
        return [shape]
    return [kind for item in shape.items for kind in kinds_in(item)]


def scalars_in(value: Value) -> list[Value]:
    if isinstance(value, Group):
        return [scalar for item in value.items for scalar in scalars_in(item)]
    return [value]


def assemble(shape: Shape, registers: Iterator[ir.Register]) -> Value:
    if isinstance(shape, Kind):
        return Number(next(registers), shape)
    return Group(tuple(assemble(item, registers) for item in shape.items), shape.fields)
