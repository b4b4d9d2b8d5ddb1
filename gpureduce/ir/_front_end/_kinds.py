"""Scalar types as Python code sees them. They say more than the IR's types, which hold them."""

from __future__ import annotations

import enum
from collections.abc import Iterable

from attrs import frozen

from gpureduce.ir._core._types import Scalar


class Kind(enum.IntEnum):
    """Where two kinds meet, the later one wins, but for the cases in `wider`."""

    BOOL = 0
    # An i32 that cannot be negative, such as the literal 1 or a loop counter. It gives way to u32,
    # so that `x + 1` keeps the type of x.
    COUNT = 1
    U32 = 2
    I32 = 3
    # Like COUNT, in 64 bits.
    LONG_COUNT = 4
    U64 = 5
    I64 = 6
    # A Python float that is known only at run time, from a Param. It adapts to the float that it
    # meets, so it is held as precisely as any float of its function.
    PYTHON_F32 = 7
    PYTHON_F64 = 8
    # The two half floats, held as f32.
    F16 = 9
    BF16 = 10
    F32 = 11
    F64 = 12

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
        return Kind.U64 if self.is_long else Kind.U32


# The operation that rounds to each kind of half float.
HALF_ROUNDINGS = {Kind.F16: "round_to_half", Kind.BF16: "round_to_bfloat"}
_HELD_AS = {
    Kind.COUNT: Scalar.I32,
    Kind.LONG_COUNT: Scalar.I64,
    Kind.PYTHON_F32: Scalar.F32,
    Kind.PYTHON_F64: Scalar.F64,
    Kind.F16: Scalar.F32,
    Kind.BF16: Scalar.F32,
}


def wider(a: Kind, b: Kind) -> Kind:
    """The kind that holds values of both."""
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
    """The kinds of numbers that nothing else decides, such as `1 / n` and `int(y)`."""

    float_kind: Kind = Kind.F32
    int_kind: Kind = Kind.I32

    @classmethod
    def beside(cls, arguments: Iterable[Kind]) -> Defaults:
        """For a function of these arguments. As in NumPy, 64-bit integers divide in float64."""
        kinds = set(arguments)
        is_long = any(kind.is_long for kind in kinds)
        is_double = Kind.F64 in kinds or is_long
        return cls(Kind.F64 if is_double else Kind.F32, Kind.I64 if is_long else Kind.I32)


@frozen
class Span:
    """The bounds of an integer that derives from bool, uint8 or uint16 elements.

    Those are held as u32, in which `x - 128` would wrap. Bounds tell when an i32 must take over.
    """

    low: int
    high: int
    # All the bits of the type that NumPy would give the value, or 0 for a Python integer.
    type_bits: int = 0

    @property
    def kind(self) -> Kind:
        return Kind.I32 if self.low < 0 and self.high < 2**31 else Kind.U32

    @property
    def fits(self) -> bool:
        """Whether `kind` holds every value between the bounds."""
        return (
            self.low >= -(2**31) if self.kind is Kind.I32 else self.low >= 0 and self.high < 2**32
        )

    @property
    def is_within_type(self) -> bool:
        return self.type_bits > 0 and self.low >= 0 and self.high <= self.type_bits

    def __or__(self, other: Span) -> Span:
        bits = self.type_bits, other.type_bits
        return Span(min(self.low, other.low), max(self.high, other.high), min(bits) and max(bits))


BOOL_SPAN = Span(0, 1, 1)
