"""The property `skip`: NaN, all that is not finite, and fill values."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.ir._param import FixedWord, Word
from gpureduce.ops._elements import widened

# "nonfinite" includes "nan", so the later word wins.
_WORDS = "nan", "nonfinite"
_WANTED = 'be "nan", "nonfinite", a number such as a fill value, or a list of these'


class SkippedValues(NamedTuple):
    word: str | None
    # Each number with its type, since 0.1 equals a float32 that np.float64(0.1) does not.
    fill_values: tuple[tuple[Any, str], ...]

    def fill_tests(
        self, elements: list[str], dtype: DType, is_words: bool, params: list[Word]
    ) -> list[str]:
        """WGSL tests that no element is a fill value. They compare bits, to be exact.

        The tests read the fill values from a uniform, so that other values compile nothing. The
        words of those values are added to `params`.
        """

        def from_uniform(word: int) -> str:
            params.append(FixedWord(("skip", len(params)), word))
            return f"gpureduce::params::word(FIRST_PARAM + {len(params) - 1}u)"

        equal = (each for number, _ in self.fill_values for each in _equal_elements(number, dtype))
        patterns = sorted({each.astype(widened(dtype)).tobytes() for each in equal})
        words = [
            ", ".join(map(from_uniform, np.frombuffer(each, np.uint32).tolist()))
            for each in patterns
        ]
        bits = "{}" if is_words else "gpureduce::wide::from_u64(bitcast<u64>({}))"
        test = f"any({bits} != vec2({{}}))" if dtype.itemsize == 8 else "(bitcast<u32>({}) != {})"
        return [test.format(element, each) for element in elements for each in words]


def skip_of(value: Any, name: str) -> SkippedValues:
    if isinstance(value, SkippedValues):
        return value
    is_list = isinstance(value, list | tuple | set) or getattr(value, "ndim", 0) == 1
    words, fill_values = [], []
    for item in value if is_list else [value]:
        item = item[()] if isinstance(item, np.ndarray) else item
        if isinstance(item, str):
            if item not in _WORDS:
                raise ArgumentError(f"{name} must {_WANTED}, not {item!r}")
            words.append(item)
        elif isinstance(item, bool | np.bool_):
            raise ArgumentTypeError(
                f'{name} must {_WANTED}, not {item}; for NaN, write {name}="nan"'
            )
        elif not _is_number(item):
            hint = "; where= and mask= take functions and arrays"
            raise ArgumentTypeError(f"{name} must {_WANTED}, not {type(item).__name__}{hint}")
        elif item != item:
            words.append("nan")
        else:
            fill_values.append((item, type(item).__name__))
    return SkippedValues(max(words, key=_WORDS.index, default=None), tuple(fill_values))


def _is_number(item: Any) -> bool:
    if isinstance(item, np.generic):
        return isinstance(item, numbers.Real) or item.dtype.name == "bfloat16"
    return isinstance(item, int | float)


def _equal_elements(number: Any, dtype: DType) -> list[Any]:
    """The elements of a type that equal the number: none, one, or both zeros."""
    if widened(dtype).kind != "f":
        limits = np.iinfo(widened(dtype))
        # Python compares an integer with a float exactly, where NumPy would round the integer.
        exact = number.item() if isinstance(number, np.generic) else number
        is_held = limits.min <= exact <= limits.max and exact == int(exact)
        return [np.array(int(exact), widened(dtype))] if is_held else []
    try:
        with np.errstate(all="ignore"):
            nearest = np.array(number, dtype)
            # NumPy rounds a number of Python's to the array's type, but not a number of its own.
            if isinstance(number, np.generic) and nearest != number:
                return []
    except OverflowError:
        return []
    return [nearest, -nearest] if nearest == 0 else [nearest]
