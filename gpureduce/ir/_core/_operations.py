"""Each operation's types, and its meaning as a NumPy function. Back ends must agree with these."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen

from gpureduce.ir._core._types import FLOATS, INTEGERS, NUMBERS, Scalar

_ANY = frozenset(Scalar)
_BITS = INTEGERS | {Scalar.BOOL}
_BOOL = frozenset({Scalar.BOOL})
# Graphics drivers have no double-precision trigonometry, and kernels/ir supplies none.
_SINGLE = frozenset({Scalar.F32})


@frozen
class Operation:
    """`signature` has a letter for each operand, then ">" and one for the result.

    T is the first operand's type, which must be among `types`; b is bool and u is u32.
    """

    signature: str
    types: frozenset[Scalar]
    evaluate: Callable[..., Any]

    def operand_types(self, type: Scalar) -> tuple[Scalar, ...]:
        named = {"T": type, "b": Scalar.BOOL, "u": Scalar.U32}
        return tuple(named[letter] for letter in self.signature[:-2])

    def result_type(self, type: Scalar) -> Scalar:
        return type if self.signature[-1] == "T" else Scalar.BOOL


def _divide(a: Any, b: Any) -> Any:
    return np.divide(a, b) if a.dtype.kind == "f" else np.floor_divide(a, b)


def _power(a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return a.dtype.type(np.float_power(a, b))
    if b < 0:
        return a.dtype.type(int(a) ** (int(b) % 2) if a in (1, -1) else 0)
    return np.uint64(pow(int(a), int(b), 2**64)).astype(a.dtype)


def _shift(function: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda a, count: function(a, a.dtype.type(min(count, 64)))


def _erf(x: Any) -> Any:
    return x.dtype.type(math.erf(x))


def _round_to_bfloat(x: Any) -> Any:
    bits = int(np.float32(x).view(np.uint32))
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
    return np.float32(x) if math.isnan(x) else np.uint32(rounded).view(np.float32)


def _group(
    signature: str, types: frozenset[Scalar], names: str = "", **renamed: Callable[..., Any]
) -> dict[str, Operation]:
    functions = {name: getattr(np, name) for name in names.split()} | renamed
    return {name: Operation(signature, types, each) for name, each in functions.items()}


OPERATIONS: dict[str, Operation] = {
    **_group("TT>T", NUMBERS, "add subtract multiply remainder fmod", divide=_divide),
    "and": Operation("TT>T", _BITS, np.bitwise_and),
    "or": Operation("TT>T", _BITS, np.bitwise_or),
    "xor": Operation("TT>T", _BITS, np.bitwise_xor),
    **_group("Tu>T", INTEGERS, shift_left=_shift(np.left_shift)),
    **_group("Tu>T", INTEGERS, shift_right=_shift(np.right_shift)),
    **_group("TT>b", _ANY, "equal not_equal"),
    **_group("TT>b", NUMBERS, "less less_equal greater greater_equal"),
    "not": Operation("T>T", _BOOL, np.logical_not),
    **_group("T>T", INTEGERS, bit_not=np.invert),
    **_group("T>T", NUMBERS, "abs", negate=np.negative),
    **_group("TT>T", NUMBERS, "minimum maximum fmin fmax"),
    **_group("TTb>T", _ANY, select=lambda no, yes, condition: yes if condition else no),
    **_group("TT>T", NUMBERS, power=_power),
    **_group("T>b", FLOATS, "isnan isinf isfinite signbit"),
    **_group("T>T", FLOATS, "floor ceil trunc rint sqrt"),
    **_group("TT>T", FLOATS, "floor_divide copysign hypot logaddexp"),
    **_group("T>T", FLOATS, "exp exp2 expm1 log log2 log10 log1p cbrt"),
    **_group("T>T", _SINGLE, erf=_erf, round_to_bfloat=_round_to_bfloat),
    **_group("T>T", _SINGLE, round_to_half=lambda x: np.float32(np.float16(x))),
    **_group("T>T", _SINGLE, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    **_group("TT>T", _SINGLE, "atan2"),
}


def wrapped(number: int, type: Scalar) -> int:
    """The integer of this type that has the same low bits."""
    return int(np.uint64(number % 2**64).astype(type.dtype))


def convert(value: Any, type: Scalar) -> Any:
    """Floats become integers by truncating and saturating, with NaN as 0. Integers keep bits."""
    if value.dtype.kind == "f" and type in INTEGERS:
        limits = np.iinfo(type.dtype)
        bounded = 0 if math.isnan(value) else min(max(float(value), limits.min), limits.max)
        return type.dtype.type(int(bounded))
    with np.errstate(over="ignore"):
        return value.astype(type.dtype)
