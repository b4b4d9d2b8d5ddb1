"""Constant expressions, as far as array lengths and layout attributes need them.

Concrete values are NumPy scalars and abstract ones Python numbers, since NumPy 2 mixes the two as
WGSL does. Vectors and arrays are lists, and structs are dicts.
"""

import contextlib
import math
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpureduce.wesl._builtins import SUFFIXES
from gpureduce.wesl._diagnostics import WeslError
from gpureduce.wesl._limits import MAX_NESTING, TOO_DEEP
from gpureduce.wesl._resolver import Module, Resolver, Symbol
from gpureduce.wesl._syntax import Expression

_SCALARS: dict[str, Any] = {
    "bool": bool,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "i32": np.int32,
    "i64": np.int64,
    "u32": np.uint32,
    "u64": np.uint64,
}
_VECTOR = re.compile(r"vec([234])([fhiu]?)")


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _divide(a: Any, b: Any) -> Any:
    if not (_is_integer(a) and _is_integer(b)):
        return a / b
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _shift_left(a: Any, b: Any) -> Any:
    if b >= 64:
        raise OverflowError("the shift is too large")
    return type(a)(int(a) << int(b))


def _real(function: Callable[..., float]) -> Callable[..., Any]:
    return lambda *values: (type(sum(values) * 1.0))(function(*map(float, values)))


# By rising precedence.
_BINARY_LEVELS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"||": operator.or_},
    {"&&": operator.and_},
    {"|": operator.or_, "^": operator.xor, "&": operator.and_},
    {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}
    | {"<=": operator.le, ">=": operator.ge},
    {"<<": _shift_left, ">>": lambda a, b: a >> int(b)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda a, b: a - b * math.trunc(float(_divide(a, b)))},
]
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "--": operator.pos,
    "!": operator.not_,
    "~": operator.invert,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "countLeadingZeros": lambda x: type(x)(32 - (int(x) % 2**32).bit_length()),
    "countOneBits": lambda x: type(x)((int(x) % 2**32).bit_count()),
    "countTrailingZeros": lambda x: type(x)((int(x) & -int(x) or 2**32).bit_length() - 1),
    "exp2": _real(math.exp2),
    "firstLeadingBit": lambda x: type(x)(int(x).bit_length() - 1),
    "firstTrailingBit": lambda x: type(x)((int(x) & -int(x)).bit_length() - 1),
    "max": lambda a, b: max(a, b),
    "min": lambda a, b: min(a, b),
    "round": _real(round),
    "select": lambda if_false, if_true, condition: if_true if condition else if_false,
    **{n: _real(getattr(math, n)) for n in ("ceil", "floor", "log2", "pow", "sqrt", "trunc")},
}


def _each(function: Callable[..., Any], *values: Any) -> Any:
    """Apply a function of scalars to scalars, or to each component of vectors."""
    length = max((len(value) for value in values if isinstance(value, list)), default=0)
    if length:
        columns = [value if isinstance(value, list) else [value] * length for value in values]
        return [_on_scalars(function, *row) for row in zip(*columns, strict=True)]
    return _on_scalars(function, *values)


def _on_scalars(function: Callable[..., Any], *values: Any) -> Any:
    if any(isinstance(value, list | dict) for value in values):
        raise TypeError("only scalars and vectors have arithmetic")
    result = function(*values)
    if isinstance(result, int) and result.bit_length() > 64:
        raise OverflowError("it does not fit 64 bits")
    return result


def _convert(scalar: str, value: Any) -> Any:
    if scalar[0] in "iu" and isinstance(value, np.integer):
        return value.astype(_SCALARS[scalar])
    return _SCALARS[scalar](value)


def _literal(text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    is_hex = text[:2] in ("0x", "0X")
    found = re.search(r"l?[iu]$" if is_hex and "p" not in text.lower() else r"l?[iufh]$", text)
    digits = text[: found.start()] if found else text
    if is_hex:
        number = float.fromhex(digits) if set(digits) & set(".pP") else int(digits, 16)
    else:
        number = int(digits) if digits.isdigit() else float(digits)
    return _convert(SUFFIXES[found[0]], number) if found else number


class Evaluator:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._values: dict[Symbol, Any] = {}
        self._entered: set[Symbol] = set()
        self._depth = 0

    @contextlib.contextmanager
    def nested(self, module: Module, offset: int) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise module.place(offset).error(TOO_DEEP)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextlib.contextmanager
    def entering(self, symbol: Symbol) -> Iterator[None]:
        if symbol in self._entered:
            raise symbol.place.error(f"`{symbol.item.name}` is defined in terms of itself")
        self._entered.add(symbol)
        try:
            with self.nested(symbol.module, symbol.item.name_start):
                yield
        finally:
            self._entered.remove(symbol)

    def count(self, module: Module, expression: Expression) -> int:
        """The value of an expression that must be a positive integer."""
        with np.errstate(over="ignore", divide="raise", invalid="raise"):
            value = self._value(module, expression)
        if not _is_integer(value) or not 0 < value < 2**63:
            shown = (
                f", not {value}"
                if isinstance(value, float | np.floating) or (_is_integer(value) and value <= 0)
                else ""
            )
            raise module.place(expression.start).error(f"expected a positive integer{shown}")
        return int(value)

    def _value(self, module: Module, expression: Expression) -> Any:
        try:
            with self.nested(module, expression.start):
                return self._compute(module, expression)
        except WeslError:
            raise
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            message = f"cannot work out this constant expression: {error}"
            raise module.place(expression.start).error(message) from None

    def _compute(self, module: Module, expression: Expression) -> Any:
        kind, words, operands = expression.kind, expression.words, expression.operands
        if kind == "literal":
            return _literal(words[0])
        if kind == "name":
            return self._constant(module, expression)
        values = [self._value(module, operand) for operand in operands[kind == "call" :]]
        if kind == "call":
            return self._call(module, operands[0], values)
        if kind == "binary":
            return _apply_operators(list(words), values)
        value = values[0]
        if kind == "unary":
            for word in reversed(words):
                value = _each(_UNARY[word], value)
            return value
        if kind == "index":
            return value[values[1]]
        if isinstance(value, dict):
            return value[words[0]]
        picked = [value["xyzwrgba".index(letter) % 4] for letter in words[0]]
        return picked if len(picked) > 1 else picked[0]

    def _constant(self, module: Module, name: Expression) -> Any:
        symbol = self.resolver.resolve(module, name.words, name.start)
        if symbol is None or symbol.item.kind != "const" or symbol.item.value is None:
            raise module.place(name.start).error(
                f"`{name.words[-1]}` must be a `const`, or come from `constants::`, to set a layout"
            )
        if symbol not in self._values:
            with self.entering(symbol):
                value = self._value(symbol.module, symbol.item.value)
                if symbol.item.type is not None:
                    value = self._call(symbol.module, symbol.item.type, [value], whole=True)
            self._values[symbol] = value
        return self._values[symbol]

    def _call(
        self, module: Module, callee: Expression, values: list[Any], *, whole: bool = False
    ) -> Any:
        """Call a built-in or a constructor. With `whole`, convert the one value to that type."""
        symbol = self.resolver.resolve(module, callee.words, callee.start)
        name = callee.words[-1]
        if symbol and symbol.item.kind == "alias" and symbol.item.type:
            with self.entering(symbol):
                return self._call(symbol.module, symbol.item.type, values, whole=whole)
        if symbol and symbol.item.kind == "struct":
            names = [field.name for field in symbol.module.variant.fields(symbol.item)]
            return values[0] if whole else dict(zip(names, values, strict=True))
        if symbol is None:
            if name in _SCALARS:
                return _convert(name, *(values or [0]))
            if name == "array":
                return values[0] if whole else values
            if vector := _VECTOR.fullmatch(name):
                parts = [x for v in values or [0] for x in (v if isinstance(v, list) else [v])]
                parts = (parts * int(vector[1]))[: int(vector[1])]
                if callee.operands:
                    with self.nested(module, callee.start):
                        return [self._call(module, callee.operands[0], [x]) for x in parts]
                return [_convert(SUFFIXES[vector[2]], x) for x in parts] if vector[2] else parts
            if name in _FUNCTIONS:
                return _each(_FUNCTIONS[name], *values)
        raise module.place(callee.start).error(
            f"reflection cannot evaluate `{name}`; pass the value in `constants` instead"
        )


def _apply_operators(operators: list[str], values: list[Any]) -> Any:
    for level in reversed(_BINARY_LEVELS):
        left_operators, left_values = [], values[:1]
        for word, value in zip(operators, values[1:], strict=True):
            if word in level:
                left_values[-1] = _each(level[word], left_values[-1], value)
            else:
                left_operators.append(word)
                left_values.append(value)
        operators, values = left_operators, left_values
    return values[0]
