"""Values that change between runs without compiling."""

import struct
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from attrs import frozen
from numpy.typing import DTypeLike, NDArray

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell
from gpureduce.ir._core._types import FLOATS, Scalar

_ACCEPTED_KINDS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf"}
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_FLOATS, _FLOAT_BITS = struct.Struct("<fd"), struct.Struct("<IQ")


def _number_kind(value: object) -> str:
    """NumPy's letter for the kind of number that `value` is, or "O"."""
    if isinstance(value, np.generic):
        return value.dtype.kind
    kinds = ((bool, "b"), (int, "i"), (float, "f"))
    return next((kind for type, kind in kinds if isinstance(value, type)), "O")


def default_type(value: object, subject: str) -> Scalar:
    """The 32-bit type for a number whose type was not stated."""
    kind = _number_kind(value)
    if kind == "i" and isinstance(value, int | np.integer) and value >= 2**31:
        kind = "u"
    types = {"b": Scalar.BOOL, "i": Scalar.I32, "u": Scalar.U32, "f": Scalar.F32}
    if kind not in types:
        raise ArgumentTypeError(f"{subject} must be a number or a bool, not {value!r}")
    return types[kind]


def checked_scalar(value: Any, type: Scalar, subject: str, remedy: str = "") -> Any:
    """`value` as a NumPy scalar of `type`. Floats round; any other loss is an error."""
    dtype = type.dtype
    if _number_kind(value) not in _ACCEPTED_KINDS[dtype.kind]:
        raise ArgumentTypeError(f"{subject} has type {dtype}, so it cannot be {value!r}{remedy}")
    try:
        with np.errstate(over="raise"):
            return dtype.type(value if type in FLOATS else int(value))
    except (OverflowError, FloatingPointError):
        raise ArgumentError(f"{subject} has type {dtype}, which cannot hold {value!r}") from None


class Word(Protocol):
    """32 bits that a shader reads from a uniform, and that are looked up for each run."""

    def _word(self) -> int: ...


class Capturable:
    """Something on the GPU that a function may capture. Its owner makes Params of it."""

    __slots__ = ()

    def _captured(self) -> Any:
        """The array that it stands for."""
        raise NotImplementedError


class Param:
    """A number that a Python function captures, and that can change without compiling.

    Its type is fixed: float32, int32, uint32 or bool, from `dtype` or else from the first value.
    One that starts as a Python float adapts as that would: beside float64, it loses no digits.
    """

    __slots__ = ("_adapts", "_bits", "_type")

    def __init__(self, value: Any, dtype: DTypeLike | None = None) -> None:
        self._type = default_type(value, "A Param's value") if dtype is None else _type_of(dtype)
        self._bits = Cell(self._encode(value), "Param", is_restless=True)
        self._adapts = dtype is None and isinstance(value, float)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type.dtype

    @property
    def value(self) -> Any:
        """The current value, as a NumPy scalar. The next run uses what is assigned here."""
        bits = np.uint32(self._word())
        return bits != 0 if self._type is Scalar.BOOL else bits.view(self.dtype)

    @value.setter
    def value(self, value: Any) -> None:
        self._bits.set(self._encode(value))

    def _word(self) -> int:
        """The value's 32 bits. The dependency graph tracks this read."""
        return self._bits.get()[0]

    def _double(self) -> np.float64:
        """The value as it was given, before it was rounded to float32."""
        return np.uint64(self._bits.get()[1]).view(np.float64)

    def _doubles(self) -> tuple[float, ...]:
        return (float(self._double()),)

    def _half(self, place: int) -> int:
        return self._bits.get()[1] >> 32 * place & 0xFFFFFFFF

    def _encode(self, value: Any) -> tuple[int, int]:
        if type(value) is float and self._type is Scalar.F32 and abs(value) <= _LARGEST_FLOAT32:
            # NumPy would take ten times as long for a value that may be set in every frame.
            return _FLOAT_BITS.unpack(_FLOATS.pack(value, value))
        remedy = ". A Param keeps the type of its first value: for fractions, start with Param(1.0)"
        scalar = checked_scalar(value, self._type, "This Param", remedy)
        word = int(scalar if self._type is Scalar.BOOL else scalar.view(np.uint32))
        return word, int(np.float64(value).view(np.uint64))

    def __reduce__(self) -> tuple[Any, ...]:
        return Param, (self._double() if self._adapts else self.value,)

    def __repr__(self) -> str:
        return f"Param({self.value!s}, dtype={self.dtype})"


@frozen
class DoubleWord:
    """The low (0) or high (1) word of a Param that is read as 64 bits."""

    param: Param
    place: int

    def _word(self) -> int:
        return self.param._half(self.place)


def _type_of(dtype: DTypeLike) -> Scalar:
    try:
        type = Scalar(np.dtype(dtype).name)
    except (TypeError, ValueError):
        type = None
    if type is None or type.dtype.itemsize == 8:
        raise ArgumentTypeError(f"A Param is float32, int32, uint32 or bool, not {dtype!r}")
    return type


def param_words(params: Iterable[Word]) -> NDArray[np.uint32]:
    """Their current values as kernels/params.wesl holds them, in whole vectors of four."""
    words = [param._word() for param in params]
    return np.array(words + [0] * (-len(words) % 4), np.uint32)
