"""Declares a class of work and its properties, for Python and for type checkers alike."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

import attrs

from gpureduce._advice import advising, for_keyword
from gpureduce._errors import ArgumentError
from gpureduce._reactive import Unset, reactive

T = TypeVar("T")

GROUPINGS = "axis", "tile_size", "by", "segments", "regions", "window"
# The properties that only some classes have, each with the value that asks for nothing.
_OPTIONAL = dict.fromkeys((*GROUPINGS, "groups", "weights", "out"))
_OPTIONAL |= dict.fromkeys(("keepdims", "trailing"), False)


def prop(
    check: Callable[..., Any],
    *,
    default: Any = attrs.NOTHING,
    kw_only: bool = True,
    alias: str | None = None,
    takes_work: bool = False,
) -> Any:
    """Declares a property. If its default is None, it may also be set to None.

    Each new value goes through `check(value, name)`, which returns what to keep. With `takes_work`
    the check gets the work as a third argument.
    """

    def convert(value: Any, work: Any, field: Any) -> Any:
        if value is default and (value is None or type(value) is Unset):
            return value
        return check(value, field.alias, work) if takes_work else check(value, field.alias)

    converter: Any = attrs.Converter(convert, takes_self=True, takes_field=True)
    return attrs.field(default=default, converter=converter, kw_only=kw_only, alias=alias)


def described_prop(check: Callable[[Any, str], Any], *, default: Any) -> Any:
    """Declares a property that the source may know, as a `gr.Array` knows its `dtype`.

    Until the user sets the property, it has the source's value, or else `default`.
    """

    def checked(value: Any, name: str) -> Any:
        return None if value is None and default is None else check(value, name)

    def from_source(work: Any, name: str) -> Any:
        facts = work._facts
        return checked(facts[name], name) if name in facts else default

    return prop(checked, default=Unset(default, from_source))


@dataclass_transform(
    kw_only_default=True, eq_default=False, field_specifiers=(prop, described_prop)
)
def with_properties(cls: type[T]) -> type[T]:
    """Makes a class take its properties as arguments, and refuse other names with advice."""
    made: Any = reactive(cls, field_transformer=_in_checking_order)
    fields = {field.name: field for field in attrs.fields(made)}
    public = [name for name in fields if not name.startswith("_")]
    lacking = [name for name in _OPTIONAL if name not in fields]
    # attrs would show each parameter with the type that its converter takes.
    made.__init__.__annotations__ |= {field.alias: field.type for field in fields.values()}
    initialise = advising(made.__init__, cls.__name__)

    def refuse_unless_idle(name: str, value: object) -> None:
        """`axis=None` asks for nothing, so every class lets it pass."""
        if value is not _OPTIONAL[name]:
            advice = _advice_for_lacking(cls.__name__, name, public)
            raise ArgumentError(f"{cls.__name__} takes no {name}; {advice}")

    @functools.wraps(initialise)
    def __init__(self: T, *args: Any, **keywords: Any) -> None:
        for name in lacking:
            if name in keywords:
                refuse_unless_idle(name, keywords.pop(name))
        initialise(self, *args, **keywords)

    def __setattr__(self: T, name: str, value: object) -> None:
        if field := fields.get(name):
            object.__setattr__(self, name, field.converter(value, self, field))
        elif name[0] == "_" or hasattr(type(self), name):
            object.__setattr__(self, name, value)
        elif name in lacking:
            refuse_unless_idle(name, value)
        else:
            advice = for_keyword(cls.__name__, name, public) or f"it has {', '.join(public)}"
            raise AttributeError(f"{cls.__name__} has no property {name!r}; {advice}")

    made.__init__, made.__setattr__ = __init__, __setattr__
    return cls


def _in_checking_order(cls: type, fields: list[Any]) -> list[Any]:
    """Checking a source needs the device and the label, and checking a mask needs the source."""
    first = "_device", "_pipeline_cache", "label", "source"
    return sorted(fields, key=lambda field: field.name not in first)


def _advice_for_lacking(kind: str, name: str, properties: list[str]) -> str:
    advice = [for_keyword(kind, name, ())]
    if name in (*GROUPINGS, "groups", "trailing", "keepdims"):
        offered = " or ".join(each for each in GROUPINGS if each in properties)
        advice.insert(0, f"it groups by {offered}" if offered else "it has no groups")
    return "; ".join(filter(None, advice))
