"""Sources that are made of others: `zip` and its member `position`."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._errors import ArgumentError, ArgumentTypeError

_MOST_MEMBERS = 4


class _Position:
    def __repr__(self) -> str:
        return "gr.position"

    def __reduce__(self) -> str:
        return "position"


position = _Position()
"""A member of a `zip` that gives each element's indices, as a tuple in NumPy's order."""


class Composite:
    """The meaning of a property that holds several sources."""

    __slots__ = ()

    @property
    def sources(self) -> tuple[Any, ...]:
        raise NotImplementedError


@attrs.frozen(eq=False, repr=False)
class Zipped:
    members: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"zip of {len(self.members)}"


def zip(*sources: Any) -> Zipped:
    """Two to four sources of one shape as one. `where` and `transform` get an argument for each."""
    if not 2 <= len(sources) <= _MOST_MEMBERS:
        raise ArgumentError(f"zip takes 2 to {_MOST_MEMBERS} sources, not {len(sources)}")
    if any(isinstance(source, Zipped) for source in sources):
        raise ArgumentTypeError("a zip cannot be a member of another; give all the sources to one")
    if all(source is position for source in sources):
        raise ArgumentError("a zip needs a member besides gr.position, to give it a shape")
    return Zipped(tuple(map(frozen, sources)))


def frozen(source: Any) -> Any:
    """Lists become tuples, so that changing one later cannot go unnoticed."""
    return tuple(map(frozen, source)) if isinstance(source, list | tuple) else source


def members_of(source: Any) -> tuple[Any, ...]:
    """A zip's members but `position`, or the one source. The first decides shape and class."""
    if isinstance(source, Zipped):
        return tuple(member for member in source.members if member is not position)
    return (source,)
