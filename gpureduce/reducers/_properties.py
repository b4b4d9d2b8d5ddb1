"""Declares and validates the reducers' reactive properties."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted, Unset
from gpureduce.ops._expressions import expression_of

Check = Callable[[Any, str], Any]
"""Takes a value and its property's name. Returns the value to keep, or raises."""


def converter(check: Check, *, optional: bool) -> Any:
    def convert(value: Any, field: attrs.Attribute[Any]) -> Any:
        return None if value is None and optional else check(value, field.name.lstrip("_"))

    return attrs.Converter(convert, takes_field=True)


def prop(check: Check, default: Any = None) -> Any:
    """A keyword property. If its default is None, it may be set to None."""
    convert = converter(check, optional=default is None)
    return attrs.field(default=default, converter=convert, kw_only=True)


def source_prop(check: Check, default: Any = None) -> Any:
    """Like `prop`, but until it is set, a source that describes itself may give its value."""

    def checked(value: Any, name: str) -> Any:
        return None if value is None and default is None else check(value, name)

    def resolve(work: Any, name: str) -> Any:
        facts = work._source_facts
        return checked(facts[name], name) if name in facts else default

    unset = Unset(default, resolve)
    return prop(lambda value, name: value if value is unset else checked(value, name), unset)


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
        if isinstance(value, bool) or not isinstance(_scalar(value), numbers.Integral):
            raise ArgumentTypeError(f"{name} must be an integer, not {value!r}")
        if value < least:
            raise ArgumentError(f"{name} must be at least {least}, not {value}")
        if most is not None and value > most:
            raise ArgumentError(f"{name} must be at most {most}, not {value}")
        return operator.index(value)

    return check


def integers(fields: str, least: int) -> Check:
    """A tuple such as "x, y"."""

    def check(value: Any, name: str) -> tuple[int, ...]:
        items = tuple(value) if np.iterable(value) else ()
        if len(items) != len(fields.split(",")):
            raise ArgumentTypeError(f"{name} must be ({fields}), not {value!r}")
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


def expression(value: Any, name: str) -> Interpreted:
    return Interpreted(value, expression_of(value, name))
