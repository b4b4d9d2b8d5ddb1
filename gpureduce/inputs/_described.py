"""Sources that know something about their own data.

A source that is a function may have a method `_describe()`, which gives a `Described`. Its *facts*
stand in for the `source_prop` properties of the same names that the user has not set. Two more
tell what in the GPU object is data and not padding: a buffer's `byte_size`, a texture's `channels`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import attrs


@attrs.frozen(eq=False)
class Described:
    """What a source function gave. It is itself such a function, so it can be passed on."""

    source: Any
    facts: Mapping[str, Any]

    def __call__(self) -> Any:
        return self.source

    def _describe(self) -> Self:
        return self


def is_from_renderer(source: Any) -> bool:
    """Whether `gpureduce.pygfx.source` could make it such a function."""
    return type(source).__module__.startswith(("pygfx", "fastplotlib"))


def call_source(function: Any) -> Described:
    """Calls a source that is a function, once."""
    return function._describe() if hasattr(function, "_describe") else Described(function(), {})
