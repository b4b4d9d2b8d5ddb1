"""Moves a constant into a uniform once it has been seen to change, to compile no more for it.

The function is translated anew for each value, so its types and its arithmetic are those of the
constant. If a number changes more than a constant of the IR, such as a type or an exponent, the
text around the constants differs, and so does the shader.
"""

import functools
import re
from collections.abc import Callable, Hashable, Sequence

_PLACEHOLDER = re.compile("\0(\\d+)\0")


def placeholder(number: int) -> str:
    return f"\0{number}\0"


@functools.lru_cache(maxsize=1024)
def _earlier(functions: Hashable, text: str) -> dict[int, str | None]:
    """For each placeholder, the one literal that it has had so far, or None after a second."""
    return {}


def filled_in(
    text: str, literals: Sequence[str], functions: Hashable, from_uniform: Callable[[int], str]
) -> str:
    """`functions` names the code that the text came from. With None, all constants stay."""
    earlier = {} if functions is None else _earlier(functions, text)

    def filling(found: re.Match[str]) -> str:
        number = int(found[1])
        if earlier.setdefault(number, literals[number]) == literals[number]:
            return literals[number]
        earlier[number] = None
        return from_uniform(number)

    return _PLACEHOLDER.sub(filling, text)
