"""Masks, weights, labels and offsets: the numbers that come with a source's elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import attrs
import numpy as np

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu._captured import StoredParam, word_expression
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._host import HostInput
from gpureduce.inputs._input import Input
from gpureduce.ops._elements import DType

NO_GROUP = (1 << 32) - 1
# Slots and positions are 32-bit.
MOST_GROUPS = 1 << 28


class Companion(NamedTuple):
    # "test", "weight", "label" or "offset".
    role: str
    inputs: tuple[Input, ...]
    # WGSL for its value. `{0}` and `{1}` stand for the inputs' elements, and `BOUND` for `bound`.
    expression: str
    bound: StoredParam | None = None


def _labels(chunk: Any) -> Any:
    numbers = np.ma.getdata(chunk)
    is_valid = (numbers >= 0) & (numbers <= min(np.iinfo(numbers.dtype).max, NO_GROUP))
    return np.where(
        is_valid & ~np.ma.getmask(chunk), numbers.astype(np.uint32), np.uint32(NO_GROUP)
    )


def count_groups(chunks: Iterable[Any]) -> int:
    """The greatest label in the chunks, plus 1."""
    greatest = max((int(np.ma.filled(c, 0).max()) for c in chunks if c.size), default=-1)
    if greatest >= MOST_GROUPS:
        raise ArgumentError(
            f"the greatest label, {greatest:,}, makes too many groups; set groups, or number the "
            "labels from 0"
        )
    return max(greatest + 1, 0)


def host_conversion(name: str, dtype: DType, is_double: bool) -> tuple[DType, Callable[[Any], Any]]:
    """What the host makes of each chunk, so that NumPy's default types need no device feature."""
    if name == "by":
        check_integers(name, dtype)
        if dtype.kind == "b":
            return dtype, lambda chunk: np.ma.filled(chunk, False)
        return np.dtype(np.uint32), _labels
    kept = np.dtype(bool if name != "weights" else np.float64 if is_double else np.float32)
    return kept, functools.partial(_filled, dtype=kept)


def _filled(chunk: Any, dtype: DType) -> Any:
    return np.ma.filled(chunk, 0).astype(dtype, copy=False)


def check_dtype(name: str, dtype: DType) -> None:
    """Checks the type of a host array that is given as the property `name`."""
    if name == "by":
        check_integers(name, dtype)
    if name == "where" and dtype.kind != "b":
        raise ArgumentTypeError(
            f"where takes a function or an array of bools, not one of {dtype}; mask takes any "
            "numbers"
        )


def check_integers(name: str, dtype: DType) -> None:
    if dtype.kind not in "biu":
        what = "labels" if name == "by" else "offsets"
        raise ArgumentTypeError(f"{name} must hold integers as its {what}, not {dtype}")


def companion(name: str, input: Input, is_double: bool = False) -> Companion:
    """Reads `input` as the property `name`. With `is_double`, weights may keep 64 bits."""
    if isinstance(input, HostInput) and name != "segments":
        input = input.converted(*host_conversion(name, input.form.element, is_double))
    dtype = input.form.element
    if name in ("by", "segments"):
        check_integers(name, dtype)
    # A 64-bit number is read as two words, which needs no device feature.
    words = _as_words(input) if dtype.itemsize == 8 else (input,)
    # `top` is the word with the sign. `fits` is the number as a u32, or all ones if too large.
    if len(words) == 1:
        top = fits = "bitcast<u32>({0})"
    else:
        top, fits = "{1}", "select(~0u, {0}, {1} == 0u)"
    if name == "weights":
        return Companion("weight", words, f"gpureduce::weight::{_weight(dtype)}")
    if name == "by":
        return Companion("label", words, fits)
    if name == "segments":
        is_negative = f"bitcast<i32>({top}) < 0" if dtype.kind == "i" else "false"
        return Companion("offset", words, f"select({fits}, 0u, {is_negative})")
    # A mask tests the bits, less a float's sign, since a GPU may take a subnormal for zero.
    if dtype.kind not in "biu":
        top += " << 1u"
    test = f"({top}) != 0u"
    return Companion("test", words, test if len(words) == 1 else test + " || {0} != 0u")


def _as_words(input: Input) -> tuple[Input, ...]:
    if isinstance(input, ArrayInput):
        return input.as_words()
    assert isinstance(input, HostInput)
    word, whole = np.dtype(np.uint32), input.part

    def half(chunk: Any, shift: int) -> Any:
        return (whole(chunk).view(np.uint64) >> shift).astype(word)

    return tuple(input.converted(word, functools.partial(half, shift=n)) for n in (0, 32))


def _weight(dtype: DType) -> str:
    if dtype.itemsize < 8:
        return "of_single(f32({0}))"
    if dtype.kind == "f":
        return "of_double(vec2({0}, {1}))"
    rounded = word_expression(dtype, "rounded").replace("low", "{0}").replace("high", "{1}")
    return f"of_single(bitcast<f32>({rounded}))"


@attrs.frozen(eq=False)
class HostCopy:
    """A host array as it was when it was set. It is uploaded once."""

    values: np.ndarray[Any, Any]
    _uploads: dict[object, Any] = attrs.field(factory=dict, init=False)

    def uploaded(self, name: str, is_double: bool, upload: Callable[[Any], Any]) -> Any:
        dtype, convert = host_conversion(name, self.values.dtype, is_double)
        if dtype not in self._uploads:
            self._uploads[dtype] = upload(convert(self.values))
        return self._uploads[dtype]
