"""Python's operators, in terms of the IR's."""

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gpureduce.ir._builder import Builder
from gpureduce.ir._errors import Refusal
from gpureduce.ir._operations import OPERATIONS, convert
from gpureduce.ir._types import Scalar
from gpureduce.ir._values import Group, Kind, Literal, Value, constant, numeric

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
            return Literal(result)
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
    source = np.uint32(number % 2**32) if isinstance(number, int) else np.float64(number)
    return Literal(convert(source, kind.scalar).item(), kind)


def logical_not(builder: Builder, value: Value) -> Value:
    value = truth(builder, value)
    return fold(operator.not_, value) or builder.apply("not", Kind.BOOL, value)


def negate(builder: Builder, value: Value) -> Value:
    kind = builder.common_kind(value)
    return fold(operator.neg, value) or builder.apply("negate", _signed(kind), value)


def invert(builder: Builder, value: Value) -> Value:
    kind = builder.kind(value)
    if kind is Kind.BOOL:
        return logical_not(builder, value)  # As NumPy, where `~np.isnan(x)` is the idiom.
    _require_integer(kind, "`~`")
    return fold(operator.invert, value) or builder.apply("bit_not", _signed(kind), value)


def _signed(kind: Kind) -> Kind:
    return Kind.I32 if kind is Kind.COUNT else kind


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
        return builder.apply(BINARY[name], builder.common_kind(a), a, cast(builder, b, Kind.U32))
    if name in _BITWISE:
        _require_integer(kind, "A bitwise operator")
    if name == "floordiv" and kind.is_float:
        return builder.apply("floor_divide", kind, a, b)
    if kind is Kind.I32 and _result_is_unsigned(builder, name, a, b):
        kind, a, b = Kind.U32, cast(builder, a, Kind.U32), cast(builder, b, Kind.U32)
    return builder.apply(BINARY[name], _signed(kind) if name == "sub" else kind, a, b)


def _is_huge(is_power: bool, a: float, b: float) -> bool:
    """Whether `a ** b` or `a << b` is an integer past any float, found without computing it."""
    if not (isinstance(a, int) and isinstance(b, int)):
        return False
    return (b * math.log2(abs(a)) if is_power else b + math.log2(abs(a))) >= 1023


def _result_is_unsigned(builder: Builder, name: str, a: Value, b: Value) -> bool:
    """For i32 meeting u32: a mask such as `x & ~0xff`, or a constant that only u32 can hold."""
    unsigned = [each for each in (a, b) if builder.kind(each) is Kind.U32]
    if any((constant(each) or 0) >= 2**32 for each in unsigned):
        return False
    large = any((constant(each) or 0) >= 2**31 for each in unsigned)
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
    factor = builder.convert(base, kind)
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
    if {kind, builder.kind(b)} == {Kind.I32, Kind.U32}:
        if kind is Kind.U32:
            name, a, b = _MIRRORED[name], b, a
        negative = builder.apply("less", Kind.I32, a, Literal(0))
        unsigned = builder.apply(COMPARISONS[name], Kind.U32, a, b)
        return builder.select(negative, Literal(getattr(operator, name)(-1, 0)), unsigned)
    return builder.apply(COMPARISONS[name], builder.common_kind(a, b), a, b)


def _compare_integer_with_constant(builder: Builder, name: str, a: Value, number: float) -> Value:
    """Exact for any constant: fractions, infinities, and integers that the type cannot hold."""
    kind = builder.common_kind(a)
    low = 0 if kind.scalar is Scalar.U32 else -(2**31)
    if not low <= number <= low + 2**32 - 1 or (number % 1 and name in ("eq", "ne")):
        return Literal(getattr(operator, name)(low, number))
    bound = math.ceil(number) if name in ("lt", "ge") else math.floor(number)
    return builder.apply(COMPARISONS[name], kind, a, Literal(bound))


def _compare_tuples(builder: Builder, name: str, a: Group, b: Group) -> Value:
    """The first items that differ decide, or else the lengths."""
    result: Value = Literal(getattr(operator, name)(len(a.items), len(b.items)))
    for left, right in reversed(list(zip(a.items, b.items, strict=False))):
        same = compare(builder, "eq", left, right)
        result = builder.select(same, result, compare(builder, name, left, right))
    return result
