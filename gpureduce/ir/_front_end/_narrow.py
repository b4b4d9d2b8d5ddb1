"""What operations make of elements of fewer than 32 bits, which are held widened.

Integers keep bounds, so that a result gets the 32-bit type that holds it exactly. A half float
stays one for as long as nothing rounds it, since that decides how Python numbers compare with it.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from attrs import evolve

from gpureduce.ir._front_end._kinds import BOOL_SPAN, Kind, Span
from gpureduce.ir._front_end._values import Number, Value, constant, fits_half, numeric, span_beside

_KEEP_HALVES = frozenset(
    {"negate", "abs", "copysign", "floor", "ceil", "trunc", "rint"}
    | {"minimum", "maximum", "fmin", "fmax"}
)

_SHRINKING = frozenset({"divide", "remainder", "and", "shift_right", "minimum"})

Bounds = tuple[int, int]
_V = TypeVar("_V", bound=Value)


def _at_corners(function: Callable[[int, int], int]) -> Callable[[Span, Span], Bounds]:
    """For a function that is monotonic in each operand."""

    def bounds(a: Span, b: Span) -> Bounds:
        corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)

    return bounds


def _magnitude(a: Span) -> Bounds:
    return max(a.low, -a.high, 0), max(a.high, -a.low)


def _either_sign(a: Span) -> Bounds:
    return -_magnitude(a)[1], _magnitude(a)[1]


def _quotient(a: Span, b: Span) -> Bounds:
    if b.low > 0:
        return _at_corners(operator.floordiv)(a, b)
    return (min(a.low, 0), max(a.high, 0)) if b.low == 0 else _either_sign(a)


def _any_bits(a: Span, b: Span) -> Bounds:
    limit = 1 << _magnitude(a | b)[1].bit_length()
    return -limit if (a | b).low < 0 else 0, limit - 1


def _common_bits(a: Span, b: Span) -> Bounds:
    masks = [each.high for each in (a, b) if each.low >= 0]
    return (0, min(masks)) if masks else _any_bits(a, b)


def _shifted(shift: Callable[[int, int], int]) -> Callable[[Span, Span], Bounds]:
    """A negative count acts as a large one."""
    corners = _at_corners(lambda x, count: shift(x, min(count, 64)))
    return lambda a, count: corners(a, count if count.low >= 0 else Span(0, 64))


_BOUNDS: dict[str, Callable[..., Bounds]] = {
    "add": _at_corners(operator.add),
    "subtract": _at_corners(operator.sub),
    "multiply": _at_corners(operator.mul),
    "divide": _quotient,
    "remainder": lambda a, b: (min(b.low + 1, 0), max(b.high - 1, 0)),
    "fmod": lambda a, b: (min(a.low, 0), max(a.high, 0)),
    "and": _common_bits,
    "or": _any_bits,
    "xor": _any_bits,
    "shift_left": _shifted(operator.lshift),
    "shift_right": _shifted(operator.rshift),
    "negate": lambda a: (-a.high, -a.low),
    "abs": _magnitude,
    **dict.fromkeys(("minimum", "fmin"), _at_corners(min)),
    **dict.fromkeys(("maximum", "fmax"), _at_corners(max)),
}


def span_of(value: Value) -> Span | None:
    return value.span if isinstance(value, Number) else None


def operand_spans(operands: Sequence[Value]) -> list[Span]:
    """The bounds of each operand, if one is narrow and all have bounds. Otherwise nothing."""
    narrow = next(filter(None, map(span_of, operands)), None)
    spans = [span for each in operands if narrow and (span := span_beside(each, narrow))]
    return spans if len(spans) == len(operands) else []


def integer_result(operation: str, operands: Sequence[Value]) -> tuple[Kind, Span] | None:
    """The kind to compute in and the result's bounds, for an operation on narrow integers."""
    spans = operand_spans(operands)
    first, by_count = span_of(operands[0]), numeric(operands[-1]).kind is Kind.COUNT
    if not spans and operation in _SHRINKING and first and first.low >= 0 and by_count:
        # A count with no bounds, such as a loop's, cannot make these any larger.
        return first.kind, evolve(first, low=0)
    if not spans or operation not in _BOUNDS:
        return None
    low, high = _BOUNDS[operation](*spans)
    if operation == "multiply" and operands[0] == operands[1]:
        low = max(low, 0)
    hull = functools.reduce(operator.or_, spans)
    result = evolve(hull, low=low, high=high)
    if operation == "abs" or operation.startswith("shift"):
        return spans[0].kind, result
    return (hull | result).kind, result


def bounded(result: _V, operation: str | None, operands: Sequence[Value]) -> _V:
    """Notes how great a count can be. With no operation, it is one of the operands."""
    if not isinstance(result, Number) or result.kind is not Kind.COUNT:
        return result
    spans = [span for each in operands if (span := span_beside(each, BOOL_SPAN))]
    if len(spans) < len(operands) or operation not in (None, *_BOUNDS):
        return result
    greatest = _BOUNDS[operation](*spans)[1] if operation else max(each.high for each in spans)
    return evolve(result, greatest=greatest) if greatest < 2**31 else result


def greater_of_narrow(greater: Value, x: Value, y: Value) -> Value:
    """Bounds the u32 that is the greater of a narrow integer and any i32."""
    span = next((span for span in map(span_of, (x, y)) if span and span.low >= 0), None)
    if not (span and isinstance(greater, Number)):
        return greater
    is_negative = any((constant(each) or 0) < 0 for each in (x, y))
    return evolve(greater, span=span if is_negative else span | Span(0, 2**31 - 1))


def half_among(values: Sequence[Value]) -> Kind | None:
    kinds = (numeric(each).kind for each in values)
    return next((kind for kind in kinds if kind and kind.is_half), None)


def half_result(operation: str, operands: Sequence[Value]) -> Kind | None:
    """The kind of half float that an operation gives, if it gives one without rounding."""
    kind = half_among(operands) if operation in _KEEP_HALVES else None
    return kind if kind and all(fits_half(each, kind) for each in operands) else None
