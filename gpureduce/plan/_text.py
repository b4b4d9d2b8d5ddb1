"""The text of `emit` and `display`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._errors import ArgumentError

MOST_SHOWN = 400
PREVIEW_LENGTH = 8
_ROW_LENGTH = 10


@attrs.frozen
class Preview:
    """A large array's shape, and its first numbers."""

    shape: tuple[int, ...]
    first: np.ndarray[Any, Any]


def formatted(format: str, values: Sequence[Any]) -> str:
    """If the format asks for more values than it gets, tuples and arrays give their items."""
    if len(re.findall("%.", format.replace("%%", ""))) > len(values):
        values = [number for value in values for number in _items(value)]
    try:
        return format % tuple(values)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"emit cannot put {tuple(values)} into {format!r}: {error}") from None


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _items(item)
    else:
        yield from value.flat if isinstance(value, np.ndarray) else [value]


def fitted_shape(shape: tuple[int, ...], available: int) -> tuple[int, ...]:
    """Checks a shape against the elements available. A length of −1 is inferred."""
    others = math.prod(length for length in shape if length != -1)
    if shape.count(-1) > 1 or others > available:
        raise ArgumentError(f"shape {shape} does not fit the {available} elements to display")
    return tuple(available // max(others, 1) if length == -1 else length for length in shape)


def displayed(label: str, value: Any, shape: tuple[int, ...] | None = None) -> str:
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", None)
        names = [f".{name}" for name in fields] if fields else [f"[{k}]" for k in range(len(value))]
        parts = zip(names, value, strict=True)
        return "\n".join(displayed(label + name, part, shape) for name, part in parts)
    if not isinstance(value, Preview):
        value = np.asarray(value)
        if shape is not None:
            shape = fitted_shape(shape, value.size)
            value = value.reshape(-1)[: math.prod(shape)].reshape(shape)
        if value.size > MOST_SHOWN:
            value = Preview(value.shape, value.flat[:PREVIEW_LENGTH])
    if isinstance(value, Preview):
        first = "  ".join(map(_short, value.first))
        return f"{label} = {value.first.dtype} array of shape {value.shape}\n  {first}  ..."
    if value.ndim == 0:
        return f"{label} = {_short(value[()])}"
    if value.size == 0:
        return f"{label} = empty array of shape {value.shape}"
    return "\n".join([f"{label} =", *_rows(value)])


def _rows(array: np.ndarray[Any, Any]) -> Iterator[str]:
    """Lines of aligned columns. A long vector wraps, and a blank line parts two matrices."""
    texts = [_short(number) for number in array.flat]
    width = max(map(len, texts)) + 2
    length = array.shape[-1] if array.ndim > 1 else _ROW_LENGTH
    for start in range(0, len(texts), length):
        if start and start % math.prod(array.shape[-2:]) == 0:
            yield ""
        yield "".join(text.rjust(width) for text in texts[start : start + length])


def _short(number: Any) -> str:
    """Integers in full, and floats to five digits."""
    is_float = isinstance(number, np.generic) and number.dtype.kind in "fV"
    return f"{float(number):.5g}" if is_float else str(number)
