"""A small pull-based dependency graph.

A *cell* holds a value that is set from outside. A *derived* value is computed from cells and other
derived values, and remembers which ones it read. A write only advances the *clock*. The next read
of a derived value recomputes what depends on a real change, and stops wherever a recomputed value
equals the old one.

A *transient* derived value may refer to a user's texture or buffer, so it is dropped when it is out
of date. Other derived values, such as a result buffer, are kept for as long as they stay equal.

Two shortcuts spare most checks. A cell that is marked `changes_often`, such as a `Param`'s,
outdates only the values that depend on such a cell. A cell that nothing has read yet outdates
nothing.
"""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, Self, TypeVar, overload

import attrs

from gpureduce._errors import ArgumentTypeError
from gpureduce._keys import key_of

T = TypeVar("T")

_MISSING: Any = object()
_changes_often = operator.attrgetter("changes_often")


class _Reads(threading.local):
    """What the computation running on this thread has read so far."""

    seen: dict[Cell[Any] | Derived[Any], Any] | None = None


_reads = _Reads()
_clock = 0
# The clock after the last change of a cell that is not marked `changes_often`.
_last_rare_change = 0
# Held for each write and each recomputation, so that values which are read under it fit together.
# Compiling, uploading and the user's own functions stay outside it.
graph_lock = threading.RLock()
# How many derived values are being updated, one within the other, by the thread with the lock.
_depth = 0
_GREATEST_DEPTH = 16


class _TooDeep(BaseException):
    """Unwinds the stack before a long chain overflows it. `value` is then updated first."""

    def __init__(self, value: Derived[Any]) -> None:
        self.value = value


def now() -> int:
    """While this stays the same, no cell anywhere has changed."""
    return _clock


def advance_clock() -> None:
    global _clock, _last_rare_change
    with graph_lock:
        _last_rare_change = _clock = _clock + 1


def is_same(old: Any, new: Any) -> bool:
    """Whether `new` can take the place of `old`. Any doubt counts as a change."""
    if old is new:
        return True
    kind = type(old)
    if kind is not type(new):
        return False
    if kind is int:
        return bool(old == new)
    if kind is tuple:
        return len(old) == len(new) and all(map(is_same, old, new))
    if kind is float:
        # The two zeros are equal, yet give different results.
        return repr(old) == repr(new)
    if hasattr(old, "__array__"):
        # An array on the host may have changed in place. Arrays on the GPU have `_is_same`.
        return hasattr(kind, "_is_same") and old._is_same(new)
    try:
        return (old == new) is True
    except ArgumentTypeError:
        # The two hold different arrays on the GPU, which refuse to be compared.
        return False


class Cell(Generic[T]):
    """A value set from outside the graph."""

    __slots__ = (
        "__weakref__",
        "_is_read",
        "_value",
        "changes_often",
        "holds_objects",
        "key",
        "name",
    )

    def __init__(self, value: T, name: str = "", *, changes_often: bool = False) -> None:
        self.name, self.changes_often = name, changes_often
        # The value's `key_of`, by which a work's history is searched. None until `make_key`.
        self.key: Hashable = None
        # Whether the key refers to any object by its identity.
        self.holds_objects = False
        self._is_read = False
        self._value = value

    def peek(self) -> T:
        """The value, without making the running computation depend on the cell."""
        return self._value

    def get(self) -> T:
        value, seen = self._value, _reads.seen
        if seen is not None and self not in seen:
            seen[self], self._is_read = value, True
        return value

    def set(self, value: T) -> None:
        global _clock, _last_rare_change
        with graph_lock:
            self.key = None
            old, self._value = self._value, value
            if not is_same(old, value):
                _clock += 1
                _last_rare_change = (
                    _clock if self._is_read and not self.changes_often else _last_rare_change
                )

    def set_quietly(self, value: T) -> None:
        """Leaves the clock alone. It is for a cell whose old value no derived value relies on."""
        self.key, self._value = None, value

    def make_key(self, objects: list[Any] | None = None) -> Hashable:
        """Also adds to `objects` what the key refers to by identity. Hold `graph_lock`."""
        found: list[Any] = []
        value: Any = self._value
        key = (key_of(value.meaning if type(value) is Interpreted else value, found),)
        self.holds_objects, self.key = bool(found), key
        if objects is not None:
            objects += found
        return key


class Derived(Generic[T]):
    """A value that `compute` makes from its owner, again only after something it read changed."""

    def __init__(
        self, owner: Reactive, compute: Callable[[Any], T], name: str, is_transient: bool
    ) -> None:
        self.name, self.is_transient = name, is_transient
        # The names of the cells whose change led to the last recomputation.
        self.causes: frozenset[str] = frozenset()
        # A version number, which serves as a cell's key does.
        self.key = 1
        self.changes_often = False
        # Weak, so that dropping the owner frees its GPU memory at once.
        self.owner: Callable[[], Any] = weakref.ref(owner)
        self._compute = compute
        self._inputs: dict[Cell[Any] | Derived[Any], Any] | None = None
        self._checked_at = -1
        self._value: T = _MISSING

    def get(self) -> T:
        is_fresh = self._checked_at >= (_clock if self.changes_often else _last_rare_change)
        value = self._value if is_fresh else _MISSING
        if value is _MISSING:
            value = self._current()
        seen = _reads.seen
        if seen is not None and self not in seen:
            seen[self] = value
        return value

    def make_key(self) -> Hashable:
        return self.key

    def ancestry(
        self, is_enough: Callable[[Derived[Any]], bool]
    ) -> tuple[Cell[Any] | Derived[Any], ...]:
        """The cells and derived values that this value depends on, less the transient values.

        The search does not go past a derived value for which `is_enough` is true.
        """
        found: dict[Cell[Any] | Derived[Any], None] = {}
        unread: list[Derived[Any]] = [self]
        for each in unread:
            for node in each._inputs or ():
                if node not in found:
                    found[node] = None
                    if type(node) is Derived and (node.is_transient or not is_enough(node)):
                        unread.append(node)
        return tuple([each for each in found if not (type(each) is Derived and each.is_transient)])

    def release(self) -> None:
        """If the value is out of date, drops whatever may refer to a source that was replaced."""
        if self._inputs is None or self._checked_at >= (
            _clock if self.changes_often else _last_rare_change
        ):
            return
        for node, seen in self._inputs.items():
            if node.is_transient if type(node) is Derived else node._value is not seen:
                self._inputs = None
        if self.is_transient:
            self._inputs, self._value = None, _MISSING

    def _current(self) -> T:
        global _depth
        with graph_lock:
            if self._checked_at >= (_clock if self.changes_often else _last_rare_change):
                return self._value
            depth = _depth
            if depth == _GREATEST_DEPTH:
                raise _TooDeep(self)
            unfinished: list[Derived[Any]] = [self]
            while unfinished:
                try:
                    _depth = depth + 1
                    unfinished[-1]._update()
                    del unfinished[-1]
                except _TooDeep as deep:
                    if depth:
                        raise
                    unfinished.append(deep.value)
                finally:
                    _depth = depth
            return self._value

    def _update(self) -> None:
        started = _clock
        if self._inputs is None or self._is_stale(self._inputs):
            self._recompute()
        self.changes_often = any(map(_changes_often, self._inputs or ()))
        self._checked_at = started

    @staticmethod
    def _is_stale(inputs: dict[Cell[Any] | Derived[Any], Any]) -> bool:
        # In reading order: after one input has changed, a later one may not be needed, or valid.
        for node, seen in inputs.items():
            value = node._current() if type(node) is Derived else node._value
            if value is not seen and not is_same(seen, value):
                return True
        return False

    def _recompute(self) -> None:
        inputs: dict[Cell[Any] | Derived[Any], Any] = {}
        owner, outer, _reads.seen = self.owner(), _reads.seen, inputs
        try:
            value = self._compute(owner)
        finally:
            _reads.seen = outer
        # The inputs are stored last, so that a Ctrl-C here cannot pair them with the old value.
        before, self._inputs = self._inputs, None
        self.causes = _changed_cells(before or {}, inputs)
        if not is_same(self._value, value):
            self.key += 1
            self._value = value
            owner._on_rebuilt(self.name, self.causes)
        self._inputs = inputs


def _changed_cells(
    before: dict[Cell[Any] | Derived[Any], Any], after: dict[Cell[Any] | Derived[Any], Any]
) -> frozenset[str]:
    names: frozenset[str] = frozenset()
    for node, new in after.items():
        old = before.get(node, new)
        if old is not new and not is_same(old, new):
            names |= node.causes if isinstance(node, Derived) else {node.name}
    return names


class derived(Generic[T]):
    """Decorates a method of a `Reactive` as a lazily recomputed property."""

    _IS_TRANSIENT = False

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, owner: None, owner_type: type) -> Self: ...
    @overload
    def __get__(self, owner: Reactive, owner_type: type) -> T: ...
    def __get__(self, owner: Reactive | None, owner_type: type) -> T | Self:
        if owner is None:
            return self
        node: Derived[T] | None = owner._derived.get(self._name)
        if node is None:
            fresh = Derived(owner, self._compute, self._name.lstrip("_"), self._IS_TRANSIENT)
            node = owner._derived.setdefault(self._name, fresh)
        return node.get()


class transient(derived[T]):
    """Like `derived`, for a value that may refer to a source, and can be made again at will."""

    _IS_TRANSIENT = True


@attrs.frozen
class Interpreted:
    """A field's value as it was given, and what it meant then. Only the meaning is compared."""

    given: Any = attrs.field(eq=False)
    meaning: Any


@attrs.frozen(repr=False)
class Unset:
    """Stands in a field that was never set. Reading the field gives `resolve(owner, name)`."""

    usual: Any
    resolve: Callable[[Any, str], Any]

    def __repr__(self) -> str:
        return repr(self.usual)


class _Tracked:
    """Keeps an attrs field in a cell."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, owner: Reactive | None, owner_type: type) -> Any:
        if owner is None:
            return self
        value = owner._cells[self._name].get()
        if value is None:
            return None
        if type(value) is Unset:
            return value.resolve(owner, self._name)
        return value.given if type(value) is Interpreted else value

    def __set__(self, owner: Reactive, value: object) -> None:
        with graph_lock:
            owner._on_set(self._name, value)
            if self._name in owner._cells:
                owner._cells[self._name].set(value)
            else:
                owner._cells[self._name] = Cell(value, self._name.lstrip("_"))


class Reactive:
    """The base of classes decorated with `reactive`."""

    _cells: dict[str, Cell[Any]]
    _derived: dict[str, Derived[Any]]

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        self = super().__new__(cls)
        self._cells, self._derived = {}, {}
        return self

    def _meaning(self, name: str) -> Any:
        """A field's value, or its meaning if it is `Interpreted`."""
        value = self._cells[name].get()
        return value.meaning if type(value) is Interpreted else value

    def _is_set(self, name: str) -> bool:
        return type(self._cells[name].get()) is not Unset

    def _on_set(self, name: str, value: object) -> None:
        """Called under the lock before a field changes. It may refuse by raising."""

    def _on_rebuilt(self, name: str, causes: frozenset[str]) -> None:
        """Called under the lock when the derived value `name` has changed."""


def reactive(cls: type[T], **options: Any) -> type[T]:
    """Makes an attrs class whose fields are tracked cells. `options` go to `attrs.define`."""
    cls = attrs.define(cls, slots=False, eq=False, repr=False, **options)
    for field in attrs.fields(cls):  # type: ignore[arg-type]
        setattr(cls, field.name, _Tracked(field.name))
    return cls
