"""Scalar types as Python code sees them. They say more than the IR's types, which hold them."""

from __future__ import annotations

import enum
from collections.abc import Iterable

from attrs import frozen

from gpureduce.ir._core._types import Scalar


class Kind(enum.IntEnum):
    """In order of promotion: two kinds give the later kind, with the exceptions in `wider`."""

    BOOL = 0
    # An i32 that cannot be negative, such as the literal 1 or a loop counter. It gives way to u32,
    # so that `x + 1` keeps the type of x.
    COUNT = 1
    # An operator's index: a u32 that gives way to negative numbers, such as −1 for "none".
    INDEX = 2
    U32 = 3
    # What np.uint32() gives. Unlike a uint32 element it wraps below zero, as hashes need.
    MODULAR = 4
    I32 = 5
    # Like COUNT, in 64 bits.
    LONG_COUNT = 6
    U64 = 7
    I64 = 8
    # A Python float that is known only at run time, from a Param. It adapts to the float that it
    # meets, so it is held as precisely as any float of its function.
    PYTHON_F32 = 9
    PYTHON_F64 = 10
    # The two half floats, held as f32.
    F16 = 11
    BF16 = 12
    F32 = 13
    F64 = 14

    @property
    def scalar(self) -> Scalar:
        return _HELD_AS.get(self) or Scalar[self.name]

    @property
    def is_float(self) -> bool:
        return self >= Kind.PYTHON_F32

    @property
    def is_half(self) -> bool:
        return self in HALF_ROUNDINGS

    @property
    def is_python_float(self) -> bool:
        return self in (Kind.PYTHON_F32, Kind.PYTHON_F64)

    @property
    def is_long(self) -> bool:
        """Whether it is an integer of 64 bits."""
        return self in (Kind.LONG_COUNT, Kind.U64, Kind.I64)

    @property
    def signed(self) -> Kind:
        """The integer kind of this width that may be negative."""
        return Kind.I64 if self.is_long else Kind.I32

    @property
    def unsigned(self) -> Kind:
        """The integer kind of this width that wraps below zero."""
        return Kind.U64 if self.is_long else Kind.MODULAR


# The kind of each half float, by the name of its dtype.
HALVES = {"float16": Kind.F16, "bfloat16": Kind.BF16}
# The operation that rounds to each kind of half float.
HALF_ROUNDINGS = {Kind.F16: "round_to_half", Kind.BF16: "round_to_bfloat"}
_HELD_AS = {
    Kind.COUNT: Scalar.I32,
    Kind.INDEX: Scalar.U32,
    Kind.MODULAR: Scalar.U32,
    Kind.LONG_COUNT: Scalar.I64,
    Kind.PYTHON_F32: Scalar.F32,
    Kind.PYTHON_F64: Scalar.F64,
    Kind.F16: Scalar.F32,
    Kind.BF16: Scalar.F32,
}


def wider(a: Kind, b: Kind) -> Kind:
    """The kind that holds values of both kinds."""
    earlier, later = sorted((a, b))
    if later.is_half and earlier not in (Kind.BOOL, later):
        return Kind.F32
    if later is Kind.LONG_COUNT and earlier is Kind.I32:
        return Kind.I64
    if later is Kind.PYTHON_F64 and earlier.is_long:
        return Kind.F64
    return later


@frozen
class Defaults:
    """The kinds of numbers that nothing else decides, such as `1 / n` and a loop's counter."""

    float_kind: Kind = Kind.F32
    int_kind: Kind = Kind.I32

    @classmethod
    def beside(cls, arguments: Iterable[Kind]) -> Defaults:
        """For a function of these arguments. As in NumPy, 64-bit integers divide in float64."""
        kinds = set(arguments)
        is_long = any(kind.is_long for kind in kinds)
        is_double = Kind.F64 in kinds or is_long
        return cls(Kind.F64 if is_double else Kind.F32, Kind.I64 if is_long else Kind.I32)
