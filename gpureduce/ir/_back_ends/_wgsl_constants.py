"""Moves a constant into a uniform once it has changed, so that further values compile nothing.

Code is first written with a placeholder for each constant. If the same text comes again with
another value for a placeholder, that constant is read from a uniform from then on. A new value
that also changes a type or an unrolled power gives another text, and so another shader.
"""

import re
from collections.abc import Callable, Hashable, Sequence

from gpureduce._memo import memoised

_PLACEHOLDER = re.compile("\0(\\d+)\0")


def placeholder(number: int) -> str:
    return f"\0{number}\0"


@memoised
def _earlier(functions: Hashable, text: str) -> dict[int, str | None]:
    """For each placeholder, the one literal that it has had so far, or None after a second."""
    return {}


def filled_in(
    text: str, literals: Sequence[str], functions: Hashable, written: Callable[[int, bool], str]
) -> str:
    """The text with each placeholder replaced. `functions` is a key for the Python code behind it.

    `written(number, has_changed)` gives a constant's WGSL. With no key, none counts as changed.
    """
    earlier = {} if functions is None else _earlier(functions, text)

    def filling(found: re.Match[str]) -> str:
        number = int(found[1])
        if earlier.setdefault(number, literals[number]) != literals[number]:
            earlier[number] = None
        return written(number, earlier[number] is None)

    return _PLACEHOLDER.sub(filling, text)
