"""Sources that know something about their own data.

A source that is a function may have a method `_describe()`, which gives a `Described`. Its *facts*
are defaults for the properties of the same names, such as `dtype` and `raw`. Two more facts tell
data from padding: a buffer's `byte_size`, and a texture's `channels`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import attrs


@attrs.frozen(eq=False)
class Described:
    """What a source function gave. It is a source function too, so it can be passed on."""

    source: Any
    facts: Mapping[str, Any]

    def __call__(self) -> Any:
        return self.source

    def _describe(self) -> Self:
        return self


def is_from_renderer(source: Any) -> bool:
    """Whether this is an object that `gpureduce.pygfx.source` could wrap."""
    return type(source).__module__.startswith(("pygfx", "fastplotlib"))


def call_source(function: Any) -> Described:
    """Calls a source that is a function, once."""
    return function._describe() if hasattr(function, "_describe") else Described(function(), {})
