"""The functions of Python, math, operator and NumPy that GPU functions may call."""

import builtins
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end import _arithmetic as arithmetic
from gpureduce.ir._front_end import _vectors as vectors
from gpureduce.ir._front_end._arithmetic import binary, cast, compare, computed, fold, maths, truth
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._spans import WHOLE_KINDS, span_of_type
from gpureduce.ir._front_end._tables import length_of, rows_of
from gpureduce.ir._front_end._values import (
    MAX_TUPLE_SIZE,
    TOO_MANY_ITEMS,
    Group,
    Kind,
    Literal,
    Masked,
    Number,
    RangeValue,
    Table,
    Value,
    constant,
    describe,
    numeric,
)

# Emits a call. It takes the builder, `b`, then the arguments of the Python function.
Translation = Callable[..., Value]
LIBRARY: dict[str, Translation] = {}
_NAMES: dict[int, str] = {}
_MODULES = {"": builtins, "math": math, "np": np, "np.linalg": np.linalg, "operator": operator}
_ZERO, _ONE = Literal(0), Literal(1)
_ANY_INT64 = evolve(span_of_type(64, is_signed=True), outranks_32_bits=True)
_NUMPY_ON_TUPLES = (
    *("sum", "prod", "any", "all", "min", "max", "where"),
    *("dot", "matmul", "cross", "transpose"),
)
# The functions that skip the `Masked` items of their first argument.
TAKE_MASKED = frozenset(
    {"math.prod", "np.prod"}
    | {module + name for module in ("", "np.") for name in ("sum", "any", "all", "min", "max")}
)


def library_name(function: object) -> str | None:
    return _NAMES.get(id(function))


def _translates(names: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        for name in names.split():
            module, _, attribute = name.rpartition(".")
            is_elementwise = module == "np" and attribute not in _NUMPY_ON_TUPLES
            LIBRARY[name] = _refusing_tuples(name, translation) if is_elementwise else translation
            _NAMES[id(getattr(_MODULES[module], attribute))] = name
        return translation

    return register


def _refusing_tuples(name: str, translation: Translation) -> Translation:
    @functools.wraps(translation)
    def checked(b: Builder, *values: Value, **named: Value) -> Value:
        _refuse_tuples(name, *values, *named.values())
        return translation(b, *values, **named)

    return checked


def _refuse_tuples(name: str, *values: Value) -> None:
    """NumPy would work item by item, where Python compares and tests a tuple as a whole."""
    if any(isinstance(value, Group) for value in values):
        raise Refusal(
            f"{name} does not apply to tuples on the GPU. Write it out for each item, as in "
            "[abs(a) for a in p]"
        )


def _unary(names: str, function: Translation, *fixed: Any) -> None:
    _translates(names)(lambda b, x: function(b, *fixed, x))


def _binary(names: str, function: Translation, *fixed: Any) -> None:
    _translates(names)(lambda b, x, y: function(b, *fixed, x, y))


def items_of(value: Value) -> tuple[Value, ...]:
    """The items of a tuple, a table, or a range with constant bounds."""
    if isinstance(value, Group):
        return value.items
    if isinstance(value, Table):
        return rows_of(value)
    if not isinstance(value, RangeValue):
        advice = ". To get an array's rows or a texture's texels, read gr.vectors(source)"
        is_number = isinstance(value, Number)
        raise Refusal(f"Expected a tuple, not {describe(value)}{advice * is_number}")
    bounds = [constant(each) for each in (value.start, value.stop, value.step)]
    if None in bounds:
        raise Refusal("This range needs constant bounds here. Use a `for` statement")
    numbers = range(*(int(each or 0) for each in bounds))
    if numbers[MAX_TUPLE_SIZE:]:
        raise Refusal(TOO_MANY_ITEMS)
    return tuple(map(Literal, numbers))


def unmasked(item: Value) -> tuple[Value, Value]:
    """An item's value, and whether it counts."""
    return (item.value, item.is_filled) if isinstance(item, Masked) else (item, Literal(True))


# Operators

for _name, _numpy in {
    "add": "np.add",
    "sub": "np.subtract",
    "mul": "np.multiply",
    "truediv": "np.divide",
    "floordiv": "np.floor_divide",
    "mod": "np.mod",
    "pow": "np.power pow",
    "lshift": "np.left_shift",
    "rshift": "np.right_shift",
    "and_": "np.bitwise_and",
    "or_": "np.bitwise_or",
    "xor": "np.bitwise_xor",
}.items():
    _binary(f"operator.{_name} {_numpy}", binary, _name)
for _name, _numpy in arithmetic.COMPARISONS.items():
    _binary(f"operator.{_name} np.{_numpy}", compare, _name)
_unary("operator.neg np.negative", arithmetic.negate)
_unary("operator.invert np.invert", arithmetic.invert)
_unary("operator.not_ np.logical_not", arithmetic.logical_not)
_unary("bool np.bool_ operator.truth", truth)


def _logical(b: Builder, name: str, x: Value, y: Value) -> Value:
    return binary(b, name, truth(b, x), truth(b, y))


for _name in ("and_", "or_", "xor"):
    _binary(f"np.logical_{_name.rstrip('_')}", _logical, _name)

# Maths

for _name in (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("isnan", "isinf", "isfinite"),
):
    _unary(f"math.{_name} np.{_name}", maths, _name)
for _name in ("atan2", "copysign"):
    _binary(f"math.{_name} np.{_name}", maths, _name)
_unary("np.log", maths, "log")
_unary("np.signbit", maths, "signbit")
_unary("math.erf", maths, "erf")
_unary("math.fabs np.fabs", maths, "abs")
_binary("np.hypot", maths, "hypot")
_binary("np.logaddexp", maths, "logaddexp")
_binary("math.fmod", maths, "fmod")
_translates("math.pow np.float_power")(lambda b, x, y: binary(b, "pow", _float(b, x), y))
_translates("np.square")(lambda b, x: binary(b, "mul", x, x))
_translates("np.reciprocal")(lambda b, x: binary(b, "truediv", _ONE, x))
_translates("math.degrees np.degrees np.rad2deg")(
    lambda b, x: binary(b, "mul", x, Literal(180 / math.pi))
)
_translates("math.radians np.radians np.deg2rad")(
    lambda b, x: binary(b, "mul", x, Literal(math.pi / 180))
)
_translates("np.fmod")(lambda b, x, y: computed(b, "fmod", x, y))
_translates("divmod np.divmod")(
    lambda b, x, y: Group((binary(b, "floordiv", x, y), binary(b, "mod", x, y)))
)


@_translates("np.where")
def _where(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    _refuse_tuples("The condition of np.where", condition)
    return b.select(truth(b, condition), x, y)


@_translates("math.log")
def _log(b: Builder, x: Value, base: Value | None = None) -> Value:
    if base is None:
        return maths(b, "log", x)
    return binary(b, "truediv", maths(b, "log2", x), maths(b, "log2", base))


@_translates("math.hypot")
def _hypot(b: Builder, x: Value, y: Value, *others: Value) -> Value:
    return functools.reduce(functools.partial(maths, b, "hypot"), (y, *others), x)


@_translates("abs np.abs operator.abs")
def _abs(b: Builder, x: Value) -> Value:
    return fold(abs, x) or computed(b, "abs", x)


@_translates("np.sign")
def _sign(b: Builder, x: Value) -> Value:
    is_signed = b.kind(x).is_float or b.kind(x) in (Kind.I32, Kind.I64)
    otherwise = x if not is_signed else b.select(compare(b, "lt", x, _ZERO), Literal(-1), x)
    return b.select(compare(b, "gt", x, _ZERO), _ONE, otherwise)


# Conversions and rounding


@_translates("float")
def _float(b: Builder, x: Value) -> Value:
    if isinstance(x, Literal) and x.value is not None:
        # The result is Python's float, which keeps nothing of a NumPy number's type.
        try:
            return Literal(float(x.value))
        except ValueError:
            raise Refusal(f"{x.value!r} is not a number") from None
    return b.convert(x, b.common_kind(x, least=Kind.F32))


@_translates("int math.trunc")
def _int(b: Builder, x: Value) -> Value:
    x = numeric(x)
    if isinstance(x, Literal):
        return fold(int, Literal(x.value)) or cast(b, x, Kind.I64)
    if x.kind.is_float:
        return evolve(b.convert(x, Kind.I64), span=_ANY_INT64, truncated=x)
    if x.span:
        return x if x.span.adapts else evolve(x, span=evolve(x.span, type_bits=-1))
    kind = b.common_kind(x)
    if kind in (Kind.LONG_COUNT, Kind.I64):
        return x if kind is x.kind else b.convert(x, kind)
    span = span_of_type(64, is_signed=False) if kind is Kind.U64 else WHOLE_KINDS[x.kind]
    span = evolve(
        span, type_bits=0 if span.adapts else -1, outranks_32_bits=x.kind is not Kind.BOOL
    )
    return evolve(b.convert(x, span.kind), span=span)


def _cast(b: Builder, kind: Kind, x: Value) -> Value:
    return cast(b, _float(b, x) if isinstance(x, Literal) and kind.is_float else x, kind)


def _wrapped_unsigned(b: Builder, bits: int, x: Value) -> Value:
    whole = cast(b, x, Kind.I32 if b.kind(x).is_float else Kind.U32)
    wrapped = b.apply("and", Kind.U32, cast(b, whole, Kind.U32), Literal(2**bits - 1))
    return evolve(wrapped, span=span_of_type(bits, is_signed=False))


def _wrapped_signed(b: Builder, bits: int, x: Value) -> Value:
    spare = Literal(32 - bits)
    raised = b.apply("shift_left", Kind.I32, cast(b, x, Kind.I32), spare)
    wrapped = b.apply("shift_right", Kind.I32, raised, spare)
    return evolve(wrapped, span=span_of_type(bits, is_signed=True))


for _kind in (Kind.I32, Kind.MODULAR, Kind.I64, Kind.U64, Kind.F32, Kind.F64):
    _unary(f"np.{_kind.scalar.value}", _cast, _kind)
for _bits in (8, 16):
    _unary(f"np.uint{_bits}", _wrapped_unsigned, _bits)
    _unary(f"np.int{_bits}", _wrapped_signed, _bits)
_unary("np.float16", arithmetic.rounded, Kind.F16)


def _rounded(b: Builder, name: str, x: Value) -> Value:
    return maths(b, name, x) if b.kind(x).is_float else x


for _name in ("floor", "ceil", "trunc", "rint"):
    _unary(f"np.{_name}", _rounded, _name)
_translates("math.floor")(lambda b, x: _int(b, _rounded(b, "floor", x)))
_translates("math.ceil")(lambda b, x: _int(b, _rounded(b, "ceil", x)))


@_translates("np.round np.around")
def _round_to(b: Builder, x: Value, decimals: Value = _ZERO) -> Value:
    digits = constant(decimals)
    if not isinstance(digits, int) or abs(digits) > 30:
        raise Refusal("The number of digits must be a constant integer from -30 to 30")
    if digits == 0 or (digits > 0 and not b.kind(x).is_float):
        return _rounded(b, "rint", x)
    scale = Literal(10.0 ** abs(digits))
    there, back = ("mul", "truediv") if digits > 0 else ("truediv", "mul")
    return binary(b, back, maths(b, "rint", binary(b, there, x, scale)), scale)


@_translates("round")
def _round(b: Builder, x: Value, ndigits: Value | None = None) -> Value:
    return _int(b, _round_to(b, x)) if ndigits is None else _round_to(b, x, ndigits)


# Order


def _extreme(b: Builder, name: str, x: Value, y: Value) -> Value:
    is_least = "min" in name
    if isinstance(x, Group) or isinstance(y, Group):
        return b.select(compare(b, "lt" if is_least else "gt", y, x), y, x)
    if folded := fold(getattr(np, name), x, y):
        return folded
    if b.kind(x) is b.kind(y) is Kind.BOOL:
        return binary(b, "and_" if is_least else "or_", x, y)
    if exact := b.exact(name, x, y):
        return exact
    if unsigned := arithmetic.unsigned_among(b, x, y):
        # The lesser always fits the signed type, and the greater the unsigned one.
        kind = unsigned.signed if is_least else unsigned
        take_y = compare(b, "lt" if is_least else "gt", y, x)
        return b.select(take_y, cast(b, y, kind), cast(b, x, kind))
    return b.apply(name, b.common_kind(x, y), x, y)


def _extreme_of(b: Builder, name: str, *values: Value) -> Value:
    items = items_of(values[0]) if len(values) == 1 else values
    if not items:
        raise Refusal(f"There are no values to take the {name} of")
    best, has_any = unmasked(items[0])
    for value, counts in map(unmasked, items[1:]):
        best = b.select(counts, b.select(has_any, _extreme(b, name, best, value), value), best)
        has_any = binary(b, "or_", has_any, counts)
    return best


for _name in ("minimum", "maximum", "fmin", "fmax"):
    _binary(f"np.{_name}", _extreme, _name)
_translates("min")(lambda b, *values: _extreme_of(b, "minimum", *values))
_translates("max")(lambda b, *values: _extreme_of(b, "maximum", *values))


@_translates("np.clip")
def _clip(b: Builder, a: Value, a_min: Value, a_max: Value) -> Value:
    for name, bound in (("maximum", a_min), ("minimum", a_max)):
        a = a if bound == Literal(None) else _extreme(b, name, a, bound)
    return a


# Sequences


@_translates("range")
def _range(b: Builder, first: Value, second: Value | None = None, step: Value = _ONE) -> Value:
    start, stop = (_ZERO, first) if second is None else (first, second)
    kind = b.common_kind(start, stop, step)
    if kind.is_float:
        raise Refusal("range needs integers, not floats. Convert with int()")
    bits = 64 if kind.is_long else 32
    if not all(-(2**bits) // 2 <= (constant(each) or 0) < 2**bits for each in (start, stop, step)):
        raise Refusal(f"The bounds and step of a range must fit in {bits} bits")
    if constant(step) == 0:
        raise Refusal("The step of a range must not be zero")
    return RangeValue(start, stop, step)


@_translates("len")
def _len(b: Builder, sequence: Value) -> Value:
    if isinstance(sequence, ir.BufferParameter):
        return b.convert(b.emit(ir.BufferLength, Kind.U32, sequence.name), Kind.COUNT)
    if isinstance(sequence, Table) and sequence.axes:
        return length_of(b, sequence)
    return Literal(len(items_of(sequence)))


def _accumulate(b: Builder, step: Translation, name: str, start: Value, values: Value) -> Value:
    total = start
    for value, counts in map(unmasked, items_of(values)):
        total = b.select(counts, step(b, name, total, value), total)
    return total


def _numbers_in(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Masked):
        return tuple(Masked(number, value.is_filled) for number in _numbers_in(value.value))
    if not isinstance(value, Group | RangeValue):
        return (value,)
    return tuple(number for item in items_of(value) for number in _numbers_in(item))


def _over_all_axes(b: Builder, name: str, values: Value) -> Value:
    return LIBRARY[name](b, Group(_numbers_in(Group(items_of(values)))))


_translates("sum")(lambda b, values, start=_ZERO: _accumulate(b, binary, "add", start, values))
_unary("math.prod", _accumulate, binary, "mul", _ONE)
_unary("any", _accumulate, _logical, "or_", Literal(False))
_unary("all", _accumulate, _logical, "and_", Literal(True))
for _name in ("sum", "math.prod", "any", "all", "min", "max"):
    _unary(f"np.{_name.removeprefix('math.')}", _over_all_axes, _name)
_translates("tuple list")(lambda b, values: Group(items_of(values)))
_translates("zip")(lambda b, *parts, strict=None: _zip([items_of(each) for each in parts], strict))
_translates("enumerate")(
    lambda b, values: Group(tuple(Group((Literal(n), v)) for n, v in enumerate(items_of(values))))
)


_binary("np.matmul operator.matmul", vectors.matmul)
_binary("np.dot", vectors.dot)
_binary("np.cross", vectors.cross)
_translates("np.transpose")(lambda b, values: vectors.transposed(values))


@_translates("np.linalg.norm")
def _norm(b: Builder, x: Value) -> Value:
    numbers = [_float(b, each) for each in _numbers_in(x)] or [_ZERO]
    return maths(b, "sqrt", vectors.sum_of_products(b, numbers, numbers))


def _zip(parts: list[tuple[Value, ...]], strict: Value | None) -> Value:
    if strict == Literal(True) and len({*map(len, parts)}) > 1:
        raise Refusal("These tuples differ in length")
    return Group(tuple(map(Group, zip(*parts, strict=False))))


@_translates("reversed")
def _reversed(b: Builder, values: Value) -> Value:
    if not (isinstance(values, RangeValue) and values.step == _ONE):
        return Group(items_of(values)[::-1])
    start, stop = (_before(b, end) for end in (values.stop, values.start))
    return RangeValue(start, stop, Literal(-1))


def _before(b: Builder, end: Value) -> Value:
    wraps = b.kind(end) in (Kind.MODULAR, Kind.U64) and not arithmetic.span_of(end)
    return binary(b, "sub", cast(b, end, Kind.I64) if wraps else end, _ONE)
