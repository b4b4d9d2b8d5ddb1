"""The bounds of an operation's result on exact integers, and the type to compute it in."""

import operator
from collections.abc import Callable, Sequence

from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._kinds import Kind
from gpureduce.ir._front_end._spans import Span, hull

# Operations whose result's low bits depend only on their operands' low bits.
WRAPPING = frozenset(
    {"add", "subtract", "multiply", "negate", "and", "or", "xor", "bit_not", "shift_left"}
)

Bounds = tuple[int, int]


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
    limit = 1 << max((a | b).high, ~(a | b).low).bit_length()
    return -limit if (a | b).low < 0 else 0, limit - 1


def _common_bits(a: Span, b: Span) -> Bounds:
    masks = [each.high for each in (a, b) if each.low >= 0]
    return (0, min(masks)) if masks else _any_bits(a, b)


def _shifted(shift: Callable[[int, int], int]) -> Callable[[Span, Span], Bounds]:
    """A negative count acts as a large one."""
    corners = _at_corners(lambda x, count: shift(x, min(count, 64)))
    return lambda a, count: corners(a, count if count.low >= 0 else Span(0, 64))


def _power(base: Span, exponent: Span) -> Bounds:
    size: int = max(_magnitude(base)[1], 1) ** min(max(exponent.high, 0), 65)
    return -size if base.low < 0 else 0, size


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
    "power": _power,
    "bit_not": lambda a: (~a.high, ~a.low),
    "negate": lambda a: (-a.high, -a.low),
    "abs": _magnitude,
    **dict.fromkeys(("minimum", "fmin"), _at_corners(min)),
    **dict.fromkeys(("maximum", "fmax"), _at_corners(max)),
}


def exact_result(
    operation: str, spans: Sequence[Span], is_square: bool
) -> tuple[Kind, Span] | None:
    """The kind to compute in, and the result's bounds. None if a uint64 meets a negative number."""
    low, high = _BOUNDS[operation](*spans)
    result = hull(spans).between(max(low, 0) if is_square else low, high)
    if not result.fits and result.low < 0 and result.preferred is Kind.U64:
        raise Refusal(
            "No integer type holds both negative numbers and all of a uint64. Write np.int64(x) "
            "in place of int(x) if x is below 2**63, or else float(x)"
        )
    result = result.wrapped()
    if operation in WRAPPING:
        return result.kind, result
    work = spans[0] if operation in ("abs", "shift_right") else hull([*spans, result])
    return (work.kind, result) if work.fits or work.preferred is not Kind.U64 else None
