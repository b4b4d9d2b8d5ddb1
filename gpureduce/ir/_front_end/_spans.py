"""Interval arithmetic, which makes integers exact as Python's are: bounds pick a type that fits.

Constants, elements of 8 or 16 bits and `int(x)` are exact, and so is arithmetic among them. An
int32 or a uint32 element wraps as it does in NumPy, unless it meets `int(x)` or a captured NumPy
integer of 64 bits.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from gpureduce.ir._front_end._kinds import Kind

_LIMITS = {
    Kind.COUNT: (0, 2**31 - 1),
    Kind.U32: (0, 2**32 - 1),
    Kind.I32: (-(2**31), 2**31 - 1),
    Kind.I64: (-(2**63), 2**63 - 1),
    Kind.U64: (0, 2**64 - 1),
}
# For each preferred kind, the kinds to try in turn.
_CANDIDATES = {
    Kind.COUNT: (Kind.COUNT, Kind.I32, Kind.U32, Kind.I64, Kind.U64),
    Kind.U32: (Kind.U32, Kind.I32, Kind.I64, Kind.U64),
    Kind.I32: (Kind.I32, Kind.U32, Kind.I64, Kind.U64),
    Kind.U64: (Kind.U64, Kind.I64),
}
# A bound that grows in a loop jumps to the next of these values, so that it soon settles.
_LOWS = (0, -(2**15), -(2**31), -(2**63))
_HIGHS = (2**8 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1)


@frozen
class Span:
    """The least and the greatest value of an exact integer."""

    low: int
    high: int
    # Its kind, as long as the bounds fit. COUNT if it is computed from no element.
    preferred: Kind = Kind.COUNT
    # The bits that `~` flips in NumPy's type for it: 255 for uint8, −1 for all, 0 for a constant.
    type_bits: int = 0
    # Whether arithmetic with an int32 or a uint32 is exact too, as it is after `int(x)`.
    outranks_32_bits: bool = False

    @property
    def adapts(self) -> bool:
        """Whether it takes the type of an element or a count that it meets, as a constant does."""
        return self.preferred is Kind.COUNT

    @property
    def fits(self) -> bool:
        """Whether `kind` holds every value between the bounds."""
        return self._fits(self.kind)

    @property
    def kind(self) -> Kind:
        past_all = Kind.U64 if self.preferred is Kind.U64 and self.low >= 0 else Kind.I64
        return next(filter(self._fits, _CANDIDATES[self.preferred]), past_all)

    def _fits(self, kind: Kind) -> bool:
        return _LIMITS[kind][0] <= self.low and self.high <= _LIMITS[kind][1]

    @property
    def is_within_type(self) -> bool:
        """Whether it is a value of its unsigned NumPy type, so that `~` flips only those bits."""
        return not self.adapts and 0 <= self.low <= self.high <= self.type_bits

    def between(self, low: int, high: int) -> Span:
        return evolve(self, low=low, high=high)

    def wrapped(self) -> Span:
        """The bounds after wrapping to `kind`, where not even 64 bits hold the value."""
        return self if self.fits else self.between(*_LIMITS[self.kind])

    def loosened(self) -> Span:
        low = next(each for each in _LOWS if each <= self.low)
        return self.between(low, next(each for each in _HIGHS if each >= self.high)).wrapped()

    def __or__(self, other: Span) -> Span:
        return Span(
            min(self.low, other.low),
            max(self.high, other.high),
            max(self.preferred, other.preferred),
            _type_bits(*sorted((self, other), key=lambda each: each.adapts)),
            self.outranks_32_bits or other.outranks_32_bits,
        )


def _type_bits(first: Span, second: Span) -> int:
    """The `type_bits` of NumPy's promoted type. If only one operand adapts, pass it second."""
    fewest, most = sorted((first.type_bits, second.type_bits))
    if first.adapts or fewest < 0:
        return fewest
    return -1 if (fewest, most) == (0, 1) else most


def span_of_type(bits: int, is_signed: bool) -> Span:
    """For an element of an integer type. A bool has one bit."""
    if is_signed:
        return Span(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, Kind.I32, -1)
    preferred = Kind.U64 if bits == 64 else Kind.U32
    return Span(0, 2**bits - 1, preferred, 2**bits - 1 if bits < 32 else -1)


def small_span(dtype: np.dtype[Any]) -> Span | None:
    """For an integer type of 8 or 16 bits, and None for any other type."""
    is_small = dtype.kind in "iu" and dtype.itemsize < 4
    return span_of_type(8 * dtype.itemsize, dtype.kind == "i") if is_small else None


def constant_span(number: int, dtype: np.dtype[Any]) -> Span | None:
    """For a captured NumPy integer. None for those of 32 bits, which wrap, and for bools."""
    if span := small_span(dtype):
        return span.between(number, number)
    if dtype.itemsize < 8:
        return None
    # 64 bits are NumPy's default, and slow on a GPU. So a result takes them only to be exact.
    if dtype.kind == "u":
        return Span(number, number, Kind.U32, 2**64 - 1, outranks_32_bits=True)
    return Span(number, number, type_bits=-1, outranks_32_bits=True)


# The full range of each 32-bit kind.
WHOLE_KINDS = {
    Kind.BOOL: Span(0, 1, type_bits=1),
    Kind.COUNT: Span(*_LIMITS[Kind.COUNT]),
    Kind.I32: span_of_type(32, is_signed=True),
    **dict.fromkeys((Kind.INDEX, Kind.U32, Kind.MODULAR), span_of_type(32, is_signed=False)),
}


def hull(spans: Sequence[Span]) -> Span:
    return functools.reduce(operator.or_, spans)


def are_exact(numbers: Sequence[Kind | Span]) -> bool:
    """Whether integers meet as Python's do. Beside an int32 or a uint32, NumPy's rules hold."""
    spans = [each for each in numbers if isinstance(each, Span)]
    kinds = {each for each in numbers if isinstance(each, Kind)} - {Kind.BOOL}
    if not kinds or any(each.outranks_32_bits or each.kind.is_long for each in spans):
        return True
    return kinds <= {Kind.COUNT, Kind.INDEX} and not all(each.adapts for each in spans)


def exact_spans(numbers: Sequence[Kind | Span], subtracts: bool = False) -> list[Span]:
    """Each operand's bounds, if the operation must be exact. Empty if it wraps as in NumPy.

    It is also exact where a uint32 meets a negative number or a subtraction, to keep the sign.
    """
    if any(isinstance(each, Kind) and each not in WHOLE_KINDS for each in numbers):
        return []
    spans = [each if isinstance(each, Span) else WHOLE_KINDS[each] for each in numbers]
    pairs = zip(numbers, spans, strict=True)
    needs_top_bit = any(span.high >= 2**31 for each, span in pairs if each is not Kind.INDEX)
    loses_sign = needs_top_bit and (subtracts or hull(spans).low < 0)
    return spans if loses_sign or are_exact(numbers) else []
