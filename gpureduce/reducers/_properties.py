"""Declares the reducers' reactive properties."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._checks import Check
from gpureduce._reactive import Interpreted, Unset
from gpureduce.ops._expressions import expression_of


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


def expression(value: Any, name: str) -> Interpreted:
    return Interpreted(value, expression_of(value, name))
