"""Sources that are made of others: `zip`, its member `position`, and `vectors`."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._advice import advising
from gpureduce._errors import ArgumentError, ArgumentTypeError

_MOST_MEMBERS = 8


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
    """What `zip` gives. `vectors` gives one with a single member."""

    members: tuple[Any, ...]
    # For each member, whether it is read as vectors.
    are_vectors: tuple[bool, ...]

    def __repr__(self) -> str:
        return f"zip of {len(self.members)}" if len(self.members) > 1 else "vectors"


@advising
def zip(*sources: Any) -> Zipped:
    """Makes one source of several. `where`, `transform` and `by` get an argument for each.

    Args:
        *sources: Two to eight sources whose shapes broadcast together, or `gr.position`. The first
            decides which classes take the zip.

    Returns:
        The source. A work that reads it needs at least one of those functions.

    Examples:
        >>> a, b = np.float32([3, 1, 4]), np.float32([2, 7, 1])
        >>> print(gr.reduce(gr.zip(a, b), ops.sum, transform=lambda x, y: x * y))
        17.0
    """
    if not 2 <= len(sources) <= _MOST_MEMBERS:
        raise ArgumentError(f"zip takes 2 to {_MOST_MEMBERS} sources, not {len(sources)}")
    parts = [s if isinstance(s, Zipped) else Zipped((frozen(s),), (False,)) for s in sources]
    if any(len(part.members) > 1 for part in parts):
        raise ArgumentTypeError("a zip cannot be a member of another; give all the sources to one")
    if all(source is position for source in sources):
        raise ArgumentError("a zip needs a member besides gr.position, to give it a shape")
    return Zipped(tuple(p.members[0] for p in parts), tuple(p.are_vectors[0] for p in parts))


@advising
def vectors(source: Any) -> Zipped:
    """Makes a source whose elements are the rows of an array's last axis, or a texture's texels.

    A function gets each element as a tuple of up to 32 numbers. With no `transform`, the numbers
    are channels, each with a result of its own.

    Args:
        source: An array, a buffer with `components`, or a texture.

    Returns:
        The source. Its shape lacks the axis of the vectors.

    Examples:
        >>> points = gr.vectors(np.float32([[3, 4], [6, 8]]))
        >>> print(gr.reduce(points, ops.max, transform=lambda p: p @ p))
        100.0
    """
    if isinstance(source, Zipped) or source is position:
        raise ArgumentTypeError(f"vectors takes one texture, buffer or array, not {source!r}")
    return Zipped((frozen(source),), (True,))


def frozen(source: Any) -> Any:
    """Lists become tuples, so that a later change to a list has no effect."""
    return tuple(map(frozen, source)) if isinstance(source, list | tuple) else source


def members_of(source: Any) -> tuple[Any, ...]:
    """A zip's members but `position`, or the one source. The first decides the class."""
    if isinstance(source, Zipped):
        return tuple(member for member in source.members if member is not position)
    return (source,)
