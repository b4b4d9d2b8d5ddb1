"""Python's operators, in terms of the IR's."""

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from gpureduce.ir._core._operations import OPERATIONS, convert, wrapped
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._bounds import WRAPPING
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._halves import half_among
from gpureduce.ir._front_end._kinds import HALF_ROUNDINGS
from gpureduce.ir._front_end._spans import WHOLE_KINDS, Span, hull
from gpureduce.ir._front_end._values import (
    Group,
    Kind,
    Literal,
    Number,
    Value,
    constant,
    numeric,
    to_half,
)

# Operators go by their names in Python's `operator` module.
BINARY = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "divide",
    "mod": "remainder",
    "pow": "power",
    "lshift": "shift_left",
    "rshift": "shift_right",
    "and_": "and",
    "or_": "or",
    "xor": "xor",
}
COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_BITWISE = ("and_", "or_", "xor")
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "pow")
_MAX_UNROLLED_POWER = 64


def fold(function: Callable[..., Any], *values: Value) -> Literal | None:
    """Python's own answer, if all `values` are Python constants and it has one."""
    numbers = [each.value for each in values if isinstance(each, Literal) and each.kind is None]
    if len(numbers) < len(values) or not all(isinstance(n, int | float) for n in numbers):
        return None
    with contextlib.suppress(ArithmeticError, TypeError, ValueError), np.errstate(all="ignore"):
        result = function(*numbers)
        result = result.item() if isinstance(result, np.generic) else result
        if isinstance(result, float) or (isinstance(result, int) and result.bit_length() < 1024):
            from_numpy = any(isinstance(v, Literal) and v.is_numpy_float for v in values)
            span = _folded_span(result, values)
            return Literal(result, None, from_numpy and isinstance(result, float), span)
    return None


def _folded_span(result: float, operands: tuple[Value, ...]) -> Span | None:
    """An integer that is computed from captured NumPy integers keeps their type, as in NumPy."""
    spans = [span for span in map(span_of, operands) if span]
    if not spans or type(result) is not int:
        return None
    span = hull(spans).between(result, result)
    return span if span.fits else None


def truth(builder: Builder, value: Value) -> Value:
    if isinstance(value, Literal):
        return Literal(bool(value.value))
    if isinstance(value, Group):
        return Literal(bool(value.items))
    return builder.convert(value, Kind.BOOL)


def cast(builder: Builder, value: Value, kind: Kind) -> Value:
    """An explicit conversion, which may truncate or wrap."""
    number = constant(value)
    if isinstance(value, Number) and value.truncated and kind is Kind.I32:
        # From the float, the int32 saturates. From the int64 it would wrap.
        value = value.truncated
    if number is None or kind.is_float:
        return builder.convert(value, kind)
    if isinstance(number, int):
        return Literal(wrapped(number, kind.scalar), kind)
    return Literal(convert(np.float64(number), kind.scalar).item(), kind)


def span_of(value: Value) -> Span | None:
    return value.span if isinstance(value, Literal | Number) else None


def computed(builder: Builder, operation: str, *operands: Value) -> Value:
    """An operation with no special cases: exact for integers, else in the operands' common kind."""
    exact = builder.exact(operation, *operands)
    return exact or builder.apply(operation, builder.common_kind(*operands), *operands)


def logical_not(builder: Builder, value: Value) -> Value:
    value = truth(builder, value)
    return fold(operator.not_, value) or builder.apply("not", Kind.BOOL, value)


def positive(builder: Builder, value: Value) -> Value:
    return value if builder.kind(value).is_float else binary(builder, "mul", value, Literal(1))


def negate(builder: Builder, value: Value) -> Value:
    kind = builder.common_kind(value)
    if folded := fold(operator.neg, value):
        return folded
    exact = kind is not Kind.MODULAR and builder.exact("negate", value)
    return exact or builder.apply("negate", _signed(kind), value)


def invert(builder: Builder, value: Value) -> Value:
    kind = builder.kind(value)
    if kind is Kind.BOOL:
        return logical_not(builder, value)  # As NumPy, where `~np.isnan(x)` is the idiom.
    _require_integer(kind, "`~`")
    if (span := span_of(value)) and span.is_within_type:
        # As NumPy: only the bits of the element's own type flip.
        if span.type_bits == 2**64 - 1:
            return builder.apply("bit_not", Kind.U64, value)
        return computed(builder, "xor", value, Literal(span.type_bits == 1 or span.type_bits))
    known = fold(operator.invert, value) or builder.exact("bit_not", value)
    return known or builder.apply("bit_not", kind if kind is Kind.INDEX else _signed(kind), value)


def _signed(kind: Kind) -> Kind:
    return kind.signed if kind in (Kind.COUNT, Kind.INDEX, Kind.LONG_COUNT) else kind


def _require_integer(kind: Kind, subject: str) -> None:
    if kind.is_float:
        raise Refusal(f"{subject} needs integers, not floats. Convert with int()")


def binary(builder: Builder, name: str, a: Value, b: Value) -> Value:
    if isinstance(a, Group) or isinstance(b, Group):
        raise Refusal(
            "Arithmetic does not apply to tuples. Write it out for each item, as in "
            "[a - b for a, b in zip(p, q)]"
        )
    if name in ("pow", "lshift") and fold(_is_huge, Literal(name == "pow"), a, b) == Literal(True):
        raise Refusal("This integer is too large for any GPU type")
    if folded := fold(getattr(operator, name), a, b):
        return folded
    if name in _ARITHMETIC:
        a, b = _signed_beside(builder, a, b), _signed_beside(builder, b, a)
    kind = builder.common_kind(a, b, least=Kind.BOOL if name in _BITWISE else Kind.COUNT)
    if name == "pow":
        return _power(builder, a, b, kind)
    if name == "truediv":
        return builder.apply("divide", builder.common_kind(a, b, least=Kind.F32), a, b)
    if name in ("lshift", "rshift"):
        _require_integer(kind, "A shift")
        if name == "lshift" and _widens_by_shifting(builder, a, b):
            a = builder.convert(a, kind if kind.is_long else Kind.I64)
        return _shift(builder, BINARY[name], a, _shift_count(builder, b), kind)
    if name in _BITWISE:
        _require_integer(kind, "A bitwise operator")
    if name == "floordiv" and kind.is_float:
        return builder.apply("floor_divide", kind, a, b)
    operation = BINARY[name]
    wraps = operation in WRAPPING and _is_hashing(builder, name, a, b)
    if kind is not Kind.BOOL and not wraps and (exact := builder.exact(operation, a, b)):
        return exact
    if wraps and (_gives_way_to_uint32(a) or _gives_way_to_uint32(b)):
        kind = Kind.MODULAR
    elif kind is kind.signed and _result_is_unsigned(builder, name, kind.unsigned, a, b):
        kind = kind.unsigned
        a, b = cast(builder, a, kind), cast(builder, b, kind)
    return builder.apply(operation, _signed(kind) if name == "sub" else kind, a, b)


def _signed_beside(builder: Builder, value: Value, other: Value) -> Value:
    """A uint64 as an int64, if it meets an int32 that may be negative. Else the value as it is."""
    span = span_of(other)
    is_signed = isinstance(other, Number) and other.kind is Kind.I32 and (not span or span.low < 0)
    wraps = numeric(value).kind is Kind.U64 and not span_of(value)
    return cast(builder, value, Kind.I64) if wraps and is_signed else value


def _is_hashing(builder: Builder, name: str, a: Value, b: Value) -> bool:
    """Whether one operand is from np.uint32(), or an int32 meets a constant such as 0x9e3779b9."""
    shapes = [span_of(each) or builder.kind(each) for each in (a, b)]
    has_top_bit = any(2**31 <= (constant(each) or 0) < 2**32 for each in (a, b))
    mixes = name in ("add", "mul", "or_", "xor") and has_top_bit and Kind.I32 in shapes
    return mixes or Kind.MODULAR in shapes


def _gives_way_to_uint32(value: Value) -> bool:
    """Whether an integer that meets an np.uint32 becomes one.

    Small unsigned integers do, as in NumPy. So do integers that have 64 bits only to stay exact.
    """
    span = span_of(value)
    if span is None or span.preferred is Kind.U64:
        return False
    return span.preferred is Kind.U32 or span.kind.is_long


def _widens_by_shifting(builder: Builder, value: Value, count: Value) -> bool:
    """Whether an int32 or a uint32 element is shifted by a 64-bit integer or by `int(n)`."""
    if numeric(value).kind not in (Kind.I32, Kind.U32) or span_of(value):
        return False
    span = span_of(count)
    return span.outranks_32_bits if span else builder.kind(count) in (Kind.I64, Kind.U64)


def _shift(builder: Builder, operation: str, value: Value, count: Value, common: Kind) -> Value:
    # As in NumPy, a constant or a small integer takes on the width of the count.
    widens = numeric(value).kind is None or (operation == "shift_left" and span_of(value))
    is_wider = common.is_long or common in (Kind.U32, Kind.MODULAR)
    kind = common if widens and is_wider else builder.common_kind(value)
    return builder.exact(operation, value, count) or builder.apply(operation, kind, value, count)


def _shift_count(builder: Builder, count: Value) -> Value:
    """The count as a u32. A 64-bit count is capped first, so that it cannot wrap around."""
    number = constant(count)
    if number is not None:
        return Literal(int(number) if 0 <= number < 64 else 64)
    if not builder.kind(count).is_long:
        return count
    capped = builder.apply("minimum", Kind.U64, count, Literal(64))
    if span_of(count):
        return evolve(builder.convert(capped, Kind.U32), span=Span(0, 64, Kind.U32, -1))
    return capped


def _is_huge(is_power: bool, a: float, b: float) -> bool:
    """Whether `a ** b` or `a << b` is an integer past any float, found without computing it."""
    if not (isinstance(a, int) and isinstance(b, int)):
        return False
    return (b * math.log2(abs(a)) if is_power else b + math.log2(abs(a))) >= 1023


def _result_is_unsigned(builder: Builder, name: str, kind: Kind, a: Value, b: Value) -> bool:
    """Whether signed with unsigned gives the unsigned `kind`: for a mask, or a large constant."""
    limit = 2 ** (8 * kind.scalar.dtype.itemsize)
    if any((constant(each) or 0) >= limit for each in (a, b)):
        return False
    unsigned = [each for each in (a, b) if builder.kind(each).scalar is kind.scalar]
    large = any((constant(each) or 0) >= limit // 2 for each in unsigned)
    return bool(unsigned) if name == "and_" else large and name in ("add", "mul", "or_", "xor")


def _power(builder: Builder, base: Value, exponent: Value, kind: Kind) -> Value:
    number = constant(exponent)
    if number == 0.5:
        return maths(builder, "sqrt", base)
    if number is None or abs(number) > _MAX_UNROLLED_POWER or number % 1 != 0:
        if kind.is_float or (number or 0) < 0:
            return maths(builder, "power", base, exponent)
        if builder.kind(base) is Kind.MODULAR:
            return builder.apply("power", kind, base, exponent)
        return computed(builder, "power", base, exponent)
    if number < 0:
        kind = builder.common_kind(base, exponent, least=Kind.F32)
    # Multiplying is exact for small powers, and faster.
    is_exact = span_of(base) and not kind.is_float and numeric(exponent).kind is None
    factor = base if is_exact else builder.convert(base, kind)
    if number == 0:
        return Literal(1) if is_exact else builder.convert(Literal(1), kind)
    product = factor
    for bit in bin(abs(int(number)))[3:]:
        product = computed(builder, "multiply", product, product)
        if bit == "1":
            product = computed(builder, "multiply", product, factor)
    return builder.apply("divide", kind, Literal(1), product) if number < 0 else product


def maths(builder: Builder, name: str, *values: Value) -> Value:
    """An operation on floats. Integers are converted."""
    operation = OPERATIONS[name]
    if folded := fold(lambda *numbers: operation.evaluate(*map(np.float64, numbers)), *values):
        return folded
    kind = builder.common_kind(*values, least=Kind.F32)
    if kind.scalar not in operation.types:
        if any(numeric(each).kind is Kind.F64 for each in values):
            raise Refusal(f"GPUs have no float64 {name}. Convert with np.float32(x) first")
        kind = Kind.F32
    return builder.apply(name, kind, *values)


def compare(builder: Builder, name: str, a: Value, b: Value) -> Value:
    if isinstance(a, Group) and isinstance(b, Group):
        return _compare_tuples(builder, name, a, b)
    if isinstance(a, Literal) and isinstance(b, Literal):
        with contextlib.suppress(TypeError):
            pair = _compared_as(a, b.kind), _compared_as(b, a.kind)
            return Literal(getattr(operator, name)(*pair))
    if constant(a) is not None:
        name, a, b = _MIRRORED[name], b, a
    kind, number = builder.kind(a), constant(b)
    if number is not None and not kind.is_float:
        return _compare_integer_with_constant(builder, name, a, number)
    if number is None and kind.is_float != builder.kind(b).is_float:
        if kind.is_float:
            return _compare_integer_with_float(builder, _MIRRORED[name], b, a)
        return _compare_integer_with_float(builder, name, a, b)
    if unsigned := unsigned_among(builder, a, b):
        if kind.scalar is unsigned.scalar:
            name, a, b = _MIRRORED[name], b, a
        negative = builder.apply("less", builder.kind(a), a, Literal(0))
        # Without the maximum, DirectX's compiler takes `a < 0` to imply the unsigned `a < b`.
        a = builder.apply("maximum", builder.kind(a), a, Literal(0))
        otherwise = builder.apply(COMPARISONS[name], unsigned, a, b)
        return builder.select(negative, Literal(getattr(operator, name)(-1, 0)), otherwise)
    if half := half_among((a, b)):
        a, b = (rounded(builder, half, v) if _is_python_number(v) else v for v in (a, b))
    return builder.apply(COMPARISONS[name], builder.common_kind(a, b), a, b)


def unsigned_among(builder: Builder, a: Value, b: Value) -> Kind | None:
    """The unsigned kind, if one value is signed and no signed kind of their width holds both."""
    kinds = {builder.kind(a), builder.kind(b)}
    if Kind.I32 in kinds and kinds & {Kind.INDEX, Kind.U32, Kind.MODULAR}:
        return Kind.U32
    return Kind.U64 if Kind.U64 in kinds and kinds & {Kind.I32, Kind.I64} else None


def rounded(builder: Builder, half: Kind, value: Value) -> Value:
    """The nearest half float of this kind."""
    if (number := constant(value)) is not None:
        return Literal(to_half(number, half), half)
    return builder.apply(HALF_ROUNDINGS[half], half, value)


def _compared_as(literal: Literal, kind: Kind | None) -> Any:
    """The constant's value in a comparison with a constant of this kind."""
    number = constant(literal)
    if number is None or not (kind and kind.is_float and _is_python_number(literal)):
        return literal.value
    if kind.is_half:
        return to_half(number, kind)
    return convert(np.float64(number), kind.scalar).item()


def _is_python_number(value: Value) -> bool:
    """As in NumPy, such a number is rounded for a comparison, so that 0.1 == float16(0.1)."""
    if isinstance(value, Literal):
        return value.kind is None and not value.is_numpy_float
    return isinstance(value, Number) and value.kind.is_python_float


def _compare_integer_with_constant(builder: Builder, name: str, a: Value, number: float) -> Value:
    """Exact for any constant: fractions, infinities, and integers that the type cannot hold."""
    kind = builder.common_kind(a)
    limits = np.iinfo(kind.scalar.dtype)
    if isinstance(a, Number) and a.truncated and abs(number) >= limits.max:
        return builder.apply(COMPARISONS[name], max(a.truncated.kind, Kind.F32), a, Literal(number))
    if not limits.min <= number <= limits.max or (number % 1 and name in ("eq", "ne")):
        return Literal(getattr(operator, name)(limits.min, number))
    bound = math.ceil(number) if name in ("lt", "ge") else math.floor(number)
    return builder.apply(COMPARISONS[name], kind, a, Literal(bound))


def _compare_integer_with_float(builder: Builder, name: str, whole: Value, real: Value) -> Value:
    """Exact, as in Python. If the integer rounds to that very float, they compare as integers."""
    own, kind = builder.kind(whole), builder.common_kind(whole, real)
    span = span_of(whole) or WHOLE_KINDS.get(own)
    digits = np.finfo(kind.scalar.dtype).nmant + 1
    never_rounds = span and max(-span.low, span.high) <= 2**digits
    is_from_float = isinstance(whole, Number) and whole.truncated
    if never_rounds or is_from_float or own in (Kind.COUNT, Kind.INDEX, Kind.LONG_COUNT):
        return builder.apply(COMPARISONS[name], kind, whole, real)
    # The greatest integers round to a float that their type cannot hold.
    end = np.iinfo(own.scalar.dtype).max + 1
    near = builder.apply("minimum", kind, whole, Literal(end - (end >> digits)))
    by_rest = builder.apply(COMPARISONS[name], own, whole, near)
    by_float = builder.apply(COMPARISONS[name], kind, near, real)
    return builder.select(builder.apply("equal", kind, near, real), by_rest, by_float)


def _compare_tuples(builder: Builder, name: str, a: Group, b: Group) -> Value:
    """The first items that differ decide, or else the lengths."""
    result: Value = Literal(getattr(operator, name)(len(a.items), len(b.items)))
    for left, right in reversed(list(zip(a.items, b.items, strict=False))):
        same = compare(builder, "eq", left, right)
        result = builder.select(same, result, compare(builder, name, left, right))
    return result
