"""Python's operators, in terms of the IR's."""

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpureduce.ir._core._operations import OPERATIONS, convert
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._kinds import HALF_ROUNDINGS
from gpureduce.ir._front_end._narrow import half_among, operand_spans, span_of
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
            return Literal(result, is_numpy_float=from_numpy and isinstance(result, float))
    return None


def truth(builder: Builder, value: Value) -> Value:
    if isinstance(value, Literal):
        return Literal(bool(value.value))
    if isinstance(value, Group):
        return Literal(bool(value.items))
    return builder.convert(value, Kind.BOOL)


def cast(builder: Builder, value: Value, kind: Kind) -> Value:
    """An explicit conversion, which may truncate or wrap."""
    number = constant(value)
    if number is None or kind.is_float:
        return builder.convert(value, kind)
    source = np.uint64(number % 2**64) if isinstance(number, int) else np.float64(number)
    return Literal(convert(source, kind.scalar).item(), kind)


def logical_not(builder: Builder, value: Value) -> Value:
    value = truth(builder, value)
    return fold(operator.not_, value) or builder.apply("not", Kind.BOOL, value)


def positive(builder: Builder, value: Value) -> Value:
    return value if builder.kind(value).is_float else binary(builder, "mul", value, Literal(1))


def negate(builder: Builder, value: Value) -> Value:
    kind = builder.common_kind(value)
    return fold(operator.neg, value) or builder.apply("negate", _signed(kind), value)


def invert(builder: Builder, value: Value) -> Value:
    kind = builder.kind(value)
    if kind is Kind.BOOL:
        return logical_not(builder, value)  # As NumPy, where `~np.isnan(x)` is the idiom.
    _require_integer(kind, "`~`")
    if span := span_of(value):
        if span.is_within_type:
            # As NumPy: only the bits of the element's own type flip.
            return builder.apply("xor", kind, value, Literal(span.type_bits == 1 or span.type_bits))
        kind = Kind.I32 if span.high < 2**31 else kind
    return fold(operator.invert, value) or builder.apply("bit_not", _signed(kind), value)


def _signed(kind: Kind) -> Kind:
    return kind.signed if kind in (Kind.COUNT, Kind.LONG_COUNT) else kind


def _require_integer(kind: Kind, subject: str) -> None:
    if kind.is_float:
        raise Refusal(f"{subject} needs integers, not floats. Convert with int()")


def binary(builder: Builder, name: str, a: Value, b: Value) -> Value:
    if isinstance(a, Group) or isinstance(b, Group):
        raise Refusal("Arithmetic does not apply to tuples. Write it out for each item")
    if name in ("pow", "lshift") and fold(_is_huge, Literal(name == "pow"), a, b) == Literal(True):
        raise Refusal("This integer is too large for any GPU type")
    if folded := fold(getattr(operator, name), a, b):
        return folded
    kind = builder.common_kind(a, b, least=Kind.BOOL if name in _BITWISE else Kind.COUNT)
    if name == "pow":
        return _power(builder, a, b, kind)
    if name == "truediv":
        return builder.apply("divide", builder.common_kind(a, b, least=Kind.F32), a, b)
    if name in ("lshift", "rshift"):
        _require_integer(kind, "A shift")
        kind = kind if numeric(a).kind is None and kind.is_long else builder.common_kind(a)
        return builder.apply(BINARY[name], kind, a, _shift_count(builder, b))
    if name in _BITWISE:
        _require_integer(kind, "A bitwise operator")
    if name == "floordiv" and kind.is_float:
        return builder.apply("floor_divide", kind, a, b)
    if name == "and_" and (span_of(a) or span_of(b)):
        a, b = _as_mask(a), _as_mask(b)
    if name == "sub" and _is_narrow_beside_count(builder, a, b):
        kind = Kind.I32
    elif kind is kind.signed and _result_is_unsigned(builder, name, kind.unsigned, a, b):
        kind = kind.unsigned
        a, b = cast(builder, a, kind), cast(builder, b, kind)
    return builder.apply(BINARY[name], _signed(kind) if name == "sub" else kind, a, b)


def _shift_count(builder: Builder, count: Value) -> Value:
    """A count that fits a u32. One of 64 bits is capped, so that it cannot wrap to a small one."""
    number = constant(count)
    if number is not None:
        return Literal(int(number) if 0 <= number < 64 else 64)
    if builder.kind(count).is_long:
        return builder.apply("minimum", Kind.U64, count, Literal(64))
    return count


def _as_mask(value: Value) -> Value:
    """A negative constant such as `~0xf` as the 32 bits that it stands for."""
    number = constant(value) or 0
    return Literal(number + 2**32) if -(2**31) <= number < 0 else value


def _is_narrow_beside_count(builder: Builder, a: Value, b: Value) -> bool:
    """Whether a narrow integer meets a count with no bounds, and an i32 holds both."""
    return not operand_spans((a, b)) and any(
        (span := span_of(x)) and span.high < 2**31 and builder.kind(y) is Kind.COUNT
        for x, y in ((a, b), (b, a))
    )


def _is_huge(is_power: bool, a: float, b: float) -> bool:
    """Whether `a ** b` or `a << b` is an integer past any float, found without computing it."""
    if not (isinstance(a, int) and isinstance(b, int)):
        return False
    return (b * math.log2(abs(a)) if is_power else b + math.log2(abs(a))) >= 1023


def _result_is_unsigned(builder: Builder, name: str, kind: Kind, a: Value, b: Value) -> bool:
    """For signed meeting the unsigned `kind`: a mask such as `x & ~0xff`, or a large constant."""
    limit = 2 ** (8 * kind.scalar.dtype.itemsize)
    if operand_spans((a, b)) or any((constant(each) or 0) >= limit for each in (a, b)):
        return False
    unsigned = [each for each in (a, b) if builder.kind(each) is kind]
    if unsigned and any(span_of(each) for each in (a, b) if each not in unsigned):
        # As in NumPy, where what derives from a uint8 gives way to a uint32.
        return name not in ("floordiv", "mod")
    large = any((constant(each) or 0) >= limit // 2 for each in unsigned)
    return bool(unsigned) if name == "and_" else large and name in ("add", "mul", "or_", "xor")


def _power(builder: Builder, base: Value, exponent: Value, kind: Kind) -> Value:
    number = constant(exponent)
    if number == 0.5:
        return maths(builder, "sqrt", base)
    if number is None or abs(number) > _MAX_UNROLLED_POWER or number % 1 != 0:
        is_float = kind.is_float or (number or 0) < 0
        return (
            maths(builder, "power", base, exponent)
            if is_float
            else builder.apply("power", kind, base, exponent)
        )
    if number < 0:
        kind = builder.common_kind(base, exponent, least=Kind.F32)
    # Multiplying is exact for small powers, and faster.
    factor = base if span_of(base) and not kind.is_float else builder.convert(base, kind)
    product = factor if number else builder.convert(Literal(1), kind)
    for bit in bin(abs(int(number)))[3:]:
        product = builder.apply("multiply", kind, product, product)
        if bit == "1":
            product = builder.apply("multiply", kind, product, factor)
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
            return Literal(getattr(operator, name)(a.value, b.value))
    if constant(a) is not None:
        name, a, b = _MIRRORED[name], b, a
    kind, number = builder.kind(a), constant(b)
    if number is not None and not kind.is_float:
        return _compare_integer_with_constant(builder, name, a, number)
    if unsigned := unsigned_among(builder, a, b):
        if kind is unsigned:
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
    if kinds == {Kind.I32, Kind.U32}:
        return Kind.U32
    return Kind.U64 if Kind.U64 in kinds and kinds & {Kind.I32, Kind.I64} else None


def rounded(builder: Builder, half: Kind, value: Value) -> Value:
    """The nearest half float of this kind."""
    if (number := constant(value)) is not None:
        return Literal(to_half(number, half), half)
    return builder.apply(HALF_ROUNDINGS[half], half, value)


def _is_python_number(value: Value) -> bool:
    """As in NumPy, it takes the type of what it is compared with, so that 0.1 equals its half."""
    if isinstance(value, Literal):
        return value.kind is None and not value.is_numpy_float
    return isinstance(value, Number) and value.kind.is_python_float


def _compare_integer_with_constant(builder: Builder, name: str, a: Value, number: float) -> Value:
    """Exact for any constant: fractions, infinities, and integers that the type cannot hold."""
    kind = builder.common_kind(a)
    limits = np.iinfo(kind.scalar.dtype)
    if not limits.min <= number <= limits.max or (number % 1 and name in ("eq", "ne")):
        return Literal(getattr(operator, name)(limits.min, number))
    bound = math.ceil(number) if name in ("lt", "ge") else math.floor(number)
    return builder.apply(COMPARISONS[name], kind, a, Literal(bound))


def _compare_tuples(builder: Builder, name: str, a: Group, b: Group) -> Value:
    """The first items that differ decide, or else the lengths."""
    result: Value = Literal(getattr(operator, name)(len(a.items), len(b.items)))
    for left, right in reversed(list(zip(a.items, b.items, strict=False))):
        same = compare(builder, "eq", left, right)
        result = builder.select(same, result, compare(builder, name, left, right))
    return result
