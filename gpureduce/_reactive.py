"""A small pull-based dependency graph.

A *cell* holds a value that is set from outside. A *derived* value is computed from cells and other
derived values, and remembers which ones it read. A write only advances the *clock*. The next read
of a derived value recomputes what depends on a real change, and stops wherever a recomputed value
equals the old one.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, dataclass_transform, overload

import attrs

T = TypeVar("T")


class _Reads(threading.local):
    """What the computation running on this thread has read so far."""

    seen: dict[Cell[Any] | Derived[Any], Any] | None = None


_reads = _Reads()
_clock = 0
# Held for each write and each recomputation, so that values which are read under it fit together.
# Compiling, uploading and the user's own functions stay outside it.
graph_lock = threading.RLock()


def now() -> int:
    """While this stays the same, no cell anywhere has changed."""
    return _clock


def advance_clock() -> None:
    global _clock
    with graph_lock:
        _clock += 1


def _same(old: Any, new: Any) -> bool:
    # Anything but a plain True, such as an array of comparisons, counts as a change.
    if old is new:
        return True
    if type(old) is not type(new) or hasattr(old, "__array__"):
        return False
    if type(old) is tuple:
        return len(old) == len(new) and all(map(_same, old, new))
    # The two zeros are equal, yet give different results.
    return repr(old) == repr(new) if type(old) is float else (old == new) is True


class Cell(Generic[T]):
    """A value set from outside the graph."""

    def __init__(self, value: T, name: str = "") -> None:
        self.name = name
        self._value = value

    def get(self) -> T:
        value = self._value
        if _reads.seen is not None:
            _reads.seen.setdefault(self, value)
        return value

    def set(self, value: T) -> None:
        with graph_lock:
            old, self._value = self._value, value
            if not _same(old, value):
                advance_clock()

    def _current(self) -> T:
        return self._value


class Derived(Generic[T]):
    """A value that `compute` makes from its owner, again only after something it read changed."""

    def __init__(self, owner: Reactive, compute: Callable[[Any], T], name: str) -> None:
        self.name = name
        self.causes: frozenset[str] = frozenset()
        # Weak, so that dropping the owner frees its GPU memory at once.
        self._owner: Callable[[], Any] = weakref.ref(owner)
        self._compute = compute
        self._inputs: dict[Cell[Any] | Derived[Any], Any] | None = None
        self._checked_at = -1
        self._value: T

    def get(self) -> T:
        value = self._value if self._checked_at == _clock else self._current()
        if _reads.seen is not None:
            _reads.seen.setdefault(self, value)
        return value

    def _current(self) -> T:
        with graph_lock:
            started = _clock
            if self._checked_at != started:
                if self._inputs is None or self._is_stale(self._inputs):
                    self._recompute()
                self._checked_at = started
            return self._value

    @staticmethod
    def _is_stale(inputs: dict[Cell[Any] | Derived[Any], Any]) -> bool:
        # In reading order, so that an input which an earlier change made moot is never computed.
        return any(not _same(seen, node._current()) for node, seen in inputs.items())

    def _recompute(self) -> None:
        inputs: dict[Cell[Any] | Derived[Any], Any] = {}
        outer, _reads.seen = _reads.seen, inputs
        try:
            value = self._compute(self._owner())
        finally:
            _reads.seen = outer
        # The inputs are stored last, so that a Ctrl-C here cannot pair them with the old value.
        before, self._inputs = self._inputs, None
        self.causes = _changed_cells(before or {}, inputs)
        if not hasattr(self, "_value") or not _same(self._value, value):
            self._value = value
            self._owner()._on_rebuilt(self.name, self.causes)
        self._inputs = inputs


def _changed_cells(
    before: dict[Cell[Any] | Derived[Any], Any], after: dict[Cell[Any] | Derived[Any], Any]
) -> frozenset[str]:
    names: set[str] = set()
    for node in before.keys() & after.keys():
        if not _same(before[node], after[node]):
            names |= node.causes if isinstance(node, Derived) else {node.name}
    return frozenset(names)


class derived(Generic[T]):
    """Decorates a method of a `Reactive` as a lazily recomputed property."""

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
            fresh = Derived(owner, self._compute, self._name.lstrip("_"))
            node = owner._derived.setdefault(self._name, fresh)
        return node.get()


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


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(attrs.field,))
def reactive(cls: type[T]) -> type[T]:
    """Makes an attrs class whose fields are tracked cells.

    Type checkers take a field for a keyword unless it says `kw_only=False`.
    """
    cls = attrs.define(cls, slots=False, eq=False, repr=False)
    names = [field.name for field in attrs.fields(cls)]  # type: ignore[arg-type]
    for name in names:
        setattr(cls, name, _Tracked(name))
    assign: Any = cls.__setattr__

    def assign_known(self: T, name: str, value: object) -> None:
        if not name.startswith("_") and not hasattr(type(self), name):
            public = ", ".join(known for known in names if not known.startswith("_"))
            raise AttributeError(f"{type(self).__name__} has no property {name!r}; it has {public}")
        assign(self, name, value)

    cls.__setattr__ = assign_known  # type: ignore[method-assign, assignment]
    return cls
