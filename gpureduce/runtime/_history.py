"""A work's earlier bound recordings, so that going back to a source rebuilds nothing.

A bound recording is found by the `key_of` each cell that it was made from. It is forgotten as soon
as the user drops an object in one of those cells, since its bind groups would keep that memory
alive.
"""

from __future__ import annotations

import contextlib
import itertools
import operator
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

from gpureduce._reactive import Cell, Derived
from gpureduce.runtime._bound import BoundRecording

_MOST_RECORDINGS = 16

CellKeys = tuple[Hashable, ...]
Watched = tuple[Cell[Any] | Derived[Any], ...]


class Origin(NamedTuple):
    """The cells that a snapshot was made from, and their keys. Make it under `graph_lock`."""

    watched: Watched
    key: CellKeys
    # The objects that the key refers to by identity.
    objects: list[Any]

    @classmethod
    def of(cls, watched: Watched) -> Origin:
        objects: list[Any] = []
        for each in watched:
            if type(each) is Cell and (each.key is None or each.holds_objects):
                each.make_key(objects)
        return cls(watched, _key(watched), objects)


def _key(watched: Watched) -> CellKeys:
    return tuple([each.key or each.make_key() for each in watched])


class _Earlier(NamedTuple):
    """A bound recording that holds the user's objects only weakly."""

    resources: list[weakref.ref[Any]]
    objects: list[weakref.ref[Any]]
    # The bound recording's other fields.
    rest: tuple[Any, ...]


class History:
    """Keeps bound recordings that depend on the same cells, and differ only in bind groups."""

    def __init__(self, watched: Watched = ()) -> None:
        self.watched = watched
        # The key at the last use, and that use's bound recording if the history has it.
        self.last: tuple[CellKeys, BoundRecording | None] = (), None
        self._recordings: OrderedDict[CellKeys, _Earlier] = OrderedDict()

    def emptied(self) -> History:
        empty = History(self.watched)
        empty.last = self.last[0], None
        return empty

    def look_up(self) -> tuple[CellKeys, BoundRecording | None]:
        """The current key, and its bound recording if one is kept. Hold `graph_lock`."""
        key, last = _key(self.watched), self.last
        if (earlier := self._recordings.get(key)) is None:
            return key, None
        if last[1] is not None and last[0] == key:
            return last
        resources = tuple([reference() for reference in earlier.resources])
        return key, None if None in resources else BoundRecording(resources, *earlier.rest)

    def changed(self, key: CellKeys) -> list[Cell[Any]]:
        """The cells that have changed since the last use."""
        differing = itertools.compress(self.watched, map(operator.ne, self.last[0], key))
        return [each for each in differing if type(each) is Cell]

    def may_return_to(self, key: CellKeys) -> bool:
        """False if only numbers changed. They seldom come back, and keeping costs time."""
        changed = self.changed(key)
        return not changed or True in [cell.holds_objects for cell in changed]

    def keep(self, origin: Origin, bound: BoundRecording) -> None:
        key, history = origin.key, weakref.ref(self)

        def forget(_: object) -> None:
            if alive := history():
                alive._recordings.pop(key, None)

        try:
            objects = [weakref.ref(each, forget) for each in origin.objects]
        except TypeError:  # An object takes no weak reference.
            self.last = key, None
            return
        resources = [weakref.ref(each, forget) for each in bound.resources]
        self._recordings[key] = _Earlier(resources, objects, bound[1:])
        self.last = key, bound
        if len(self._recordings) > _MOST_RECORDINGS:
            with contextlib.suppress(KeyError):
                self._recordings.popitem(last=False)
