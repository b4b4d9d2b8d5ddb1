"""GPU objects that a work owns, whose contents outlive its recordings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from gpureduce._reactive import Cell

T = TypeVar("T")


class Kept:
    def __init__(self) -> None:
        self._objects: dict[str, tuple[object, Any]] = {}
        # Recordings read it, so that the history never brings back a replaced object.
        self._changes = Cell(0)

    def get(self, name: str, key: object, make: Callable[[], T]) -> T:
        """The object of that name. It is replaced when its key changes."""
        if name not in self._objects or self._objects[name][0] != key:
            self._objects[name] = key, make()
            self._changes.set_quietly(self._changes.peek() + 1)
        self._changes.get()
        kept: T = self._objects[name][1]
        return kept

    def find(self, name: str) -> Any:
        return self._objects.get(name, (None, None))[1]

    def drop(self, name: str) -> None:
        if self._objects.pop(name, None):
            self._changes.set_quietly(self._changes.peek() + 1)
        self._changes.get()
