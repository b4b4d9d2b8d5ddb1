"""Checks on arguments, whose errors name the argument."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpureduce._errors import ArgumentError, ArgumentTypeError

Check = Callable[[Any, str], Any]
"""Takes a value and its property's name. Returns the value to keep, or raises."""


def _scalar(value: Any) -> Any:
    """An array of no dimensions stands for its one element."""
    return value[()] if isinstance(value, np.ndarray) else value


def flattened(given: Any) -> Iterator[Any]:
    if isinstance(given, tuple | list):
        for item in given:
            yield from flattened(item)
    else:
        yield given


def integer(least: int, most: int | None = None) -> Check:
    def check(value: Any, name: str) -> int:
        if type(value) is not int and (
            isinstance(value, bool) or not isinstance(_scalar(value), numbers.Integral)
        ):
            raise ArgumentTypeError(f"{name} must be an integer, not {value!r}")
        if value < least:
            raise ArgumentError(f"{name} must be at least {least}, not {value}")
        if most is not None and value > most:
            raise ArgumentError(f"{name} must be at most {most}, not {value}")
        return operator.index(value)

    return check


def integers(fields: str, least: int) -> Check:
    """A tuple such as "x, y"."""
    length = len(fields.split(","))

    def check(value: Any, name: str) -> tuple[int, ...]:
        items = tuple(value) if np.iterable(value) else ()
        if len(items) != length:
            raise ArgumentTypeError(f"{name} must be ({fields}), not {value!r}")
        if {*map(type, items)} == {int} and min(items) >= least:
            return items
        return tuple(integer(least)(item, f"each of {name} = {items}") for item in items)

    return check


def one_of(*choices: str) -> Check:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ArgumentError(f"{name} must be one of {choices}, not {value!r}")
        return value

    return check


def instance_of(kind: type, example: str) -> Check:
    def check(value: Any, name: str) -> Any:
        if not isinstance(value, kind):
            raise ArgumentTypeError(f"{name} must be {example}, not {value!r}")
        return value

    return check


def boolean(value: Any, name: str) -> bool:
    if not np.isscalar(_scalar(value)) or value not in (True, False):
        raise ArgumentTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)
