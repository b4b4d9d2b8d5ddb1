"""Half floats, which are held as float32.

NumPy rounds a Python number to a half float before it compares the two. So the translator keeps
a half float's kind through every operation that needs no rounding.
"""

from collections.abc import Sequence

from gpureduce.ir._front_end._kinds import Kind
from gpureduce.ir._front_end._values import Value, fits_half, numeric

_KEEP_HALVES = frozenset(
    {"negate", "abs", "copysign", "floor", "ceil", "trunc", "rint"}
    | {"minimum", "maximum", "fmin", "fmax"}
)


def half_among(values: Sequence[Value]) -> Kind | None:
    kinds = (numeric(each).kind for each in values)
    return next((kind for kind in kinds if kind and kind.is_half), None)


def half_result(operation: str, operands: Sequence[Value]) -> Kind | None:
    """The kind of half float that an operation gives, if it gives one without rounding."""
    kind = half_among(operands) if operation in _KEEP_HALVES else None
    return kind if kind and all(fits_half(each, kind) for each in operands) else None
