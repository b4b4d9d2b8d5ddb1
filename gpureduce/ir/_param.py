"""Values that change between runs without compiling."""

import contextlib
import math
import struct
from collections.abc import Hashable, Iterable
from typing import Any, Protocol

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpureduce._advice import advising
from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell
from gpureduce.ir._core._types import FLOATS, Scalar

_ACCEPTED_KINDS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf"}
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_FLOATS, _FLOAT_WORDS = struct.Struct("<fd"), struct.Struct("<3I")
_FOR_FRACTIONS = ". A Param keeps the type of its first value: for fractions, start with Param(1.0)"
MOST_PARAM_NUMBERS = 256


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
    """An `Array` or a work, as the translator sees it: a function may capture it and index it."""

    __slots__ = ()

    def _captured(self) -> Any:
        """The array that it stands for."""
        raise NotImplementedError

    def _table(self, bindings: dict[Any, int]) -> Any:
        """A `Table` that the interpreter can read. `bindings` numbers the function's buffers."""
        raise NotImplementedError


class Param:
    """A number, vector or matrix that functions capture, and that can change without compiling.

    A function reads it as `param` or as `param.value`. It reaches the shader as a uniform, and each
    recording keeps the value that it was recorded with. Its shape and its type are fixed.

    Args:
        value: A number or a bool, or a vector or matrix of up to 256 of them.
        dtype: float32, int32, uint32 or bool. By default the first value decides. A Param that then
            starts as Python's floats, or as an array of float64, adapts as a Python float would: in
            a function of float64 it keeps all its digits.

    Examples:
        >>> level = gr.Param(2.0)
        >>> above = gr.Select(np.float32([3, 1, 4]), where=lambda x: x > level)
        >>> level.value = 3.5
        >>> print(above.reduce_sync())
        [4.]
    """

    __slots__ = ("_adapts", "_bits", "_shape", "_type")

    @advising
    def __init__(self, value: ArrayLike, dtype: DTypeLike | None = None) -> None:
        first: Any = value
        self._shape: tuple[int, ...] = ()
        if isinstance(value, list | tuple | np.ndarray):
            array = _numbers(value)
            if array.ndim > 2 or not 1 <= array.size <= MOST_PARAM_NUMBERS:
                raise ArgumentError(
                    f"A Param holds a number, or a vector or matrix of 1 to {MOST_PARAM_NUMBERS}, "
                    f"not the shape {array.shape}. A function can index a gr.Array of any size"
                )
            first, self._shape = array.max(), array.shape
        self._type = default_type(first, "A Param's value") if dtype is None else _type_of(dtype)
        # A word for each number, and then each as the two words of a float64.
        self._bits = Cell(self._encode(value), "Param", changes_often=True)
        self._adapts = dtype is None and isinstance(first, float)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that it has in shaders."""
        return self._type.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """`()` for a number, or the shape of its vector or matrix."""
        return self._shape

    @property
    def value(self) -> Any:
        """The current value: a NumPy scalar, or an array that is read-only.

        The next run uses what is assigned here.
        """
        bits = np.array(self._bits.get()[: self._size], np.uint32).reshape(self._shape)
        numbers = np.asarray(bits != 0) if self._type is Scalar.BOOL else bits.view(self.dtype)
        numbers.flags.writeable = False
        return numbers[()]

    @value.setter
    def value(self, value: Any) -> None:
        self._bits.set(self._encode(value))

    @property
    def _size(self) -> int:
        return math.prod(self._shape)

    def _word(self) -> int:
        """The first number's 32 bits. The dependency graph tracks this read."""
        return self._bits.get()[0]

    def _doubles(self) -> tuple[float, ...]:
        """The numbers as they were given, before they were rounded to float32."""
        words, size = self._bits.get(), self._size
        return struct.unpack(f"<{size}d", struct.pack(f"<{2 * size}I", *words[size:]))

    def _encode(self, value: Any) -> tuple[int, ...]:
        if self._shape or isinstance(value, list | tuple | np.ndarray):
            return self._encode_array(_numbers(value))
        if type(value) is float and self._type is Scalar.F32 and abs(value) <= LARGEST_FLOAT32:
            # NumPy would take ten times as long for a value that may be set in every frame.
            return float_words(value)
        scalar = checked_scalar(value, self._type, "This Param", _FOR_FRACTIONS)
        word = int(scalar if self._type is Scalar.BOOL else scalar.view(np.uint32))
        return word, *_FLOAT_WORDS.unpack(_FLOATS.pack(0, value))[1:]

    def _encode_array(self, array: NDArray[Any]) -> tuple[int, ...]:
        if array.shape != self._shape:
            raise ArgumentError(
                f"This Param has the shape {self._shape} for life, so it cannot take {array.shape}"
            )
        size, numbers = array.size, array.ravel().tolist()
        if self._type is not Scalar.F32:
            for end in array.min(), array.max():
                checked_scalar(end.item(), self._type, "This Param", _FOR_FRACTIONS)
        code = {Scalar.F32: "f", Scalar.I32: "i"}.get(self._type, "I")
        try:
            packed = struct.pack(f"<{size}{code}{size}d", *numbers, *numbers)
        except OverflowError:
            raise ArgumentError("This Param has type float32, which cannot hold these") from None
        return struct.unpack(f"<{3 * size}I", packed)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._adapts:
            return Param, (np.reshape(self._doubles(), self._shape)[()],)
        return Param, (self.value, self.dtype)

    def __repr__(self) -> str:
        shown = self.value.tolist() if self._shape else self.value
        return f"Param({shown!s}, dtype={self.dtype})"


def float_words(number: float) -> tuple[int, ...]:
    """The number's one word as a float32, and then its two words as a float64."""
    return _FLOAT_WORDS.unpack(_FLOATS.pack(number, number))


def _numbers(value: Any) -> NDArray[Any]:
    items = [value] if type(value) is np.ndarray else list(flattened(value))
    if not any(isinstance(item, Capturable) or np.ma.is_masked(item) for item in items):
        with contextlib.suppress(ValueError):
            if (array := np.asarray(value)).dtype.kind in "biuf":
                return array
    raise ArgumentTypeError(f"A Param's value must be numbers or bools, not {value!r}")


@frozen
class ParamWord:
    """One of the words that a Param holds."""

    param: Param
    number: int
    # Whether the uniform has all of the Param's words in a row, so that a shader can index them.
    is_in_run: bool = False

    def _word(self) -> int:
        return self.param._bits.get()[self.number]


class FixedWord(Param):
    """A uint32 that never changes, and yet is no part of a shader's text: a length, a stride."""

    __slots__ = ("_key",)

    def __init__(self, name: Hashable, word: int) -> None:
        self._key, self._type, self._adapts, self._shape = (name, word), Scalar.U32, False, ()

    @property  # type: ignore[misc]
    def value(self) -> Any:
        return np.uint32(self._key[1])

    def _word(self) -> int:
        return self._key[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FixedWord) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class StandIn(FixedWord):
    """Replaces a captured Python float that keeps changing. Each recording supplies its value."""

    __slots__ = ()

    def __init__(self, number: int) -> None:
        self._key, self._type, self._adapts, self._shape = (StandIn, number), Scalar.F32, True, ()


def _type_of(dtype: DTypeLike) -> Scalar:
    try:
        type = Scalar(np.dtype(dtype).name)
    except (TypeError, ValueError):
        type = None
    if type is None or type.dtype.itemsize == 8:
        raise ArgumentTypeError(f"A Param is float32, int32, uint32 or bool, not {dtype!r}")
    return type


def param_words(params: Iterable[Word]) -> NDArray[np.uint32]:
    """The current words as kernels/params.wesl holds them, in whole vectors of four."""
    words = [param._word() for param in params]
    return np.array(words + [0] * (-len(words) % 4), np.uint32)
