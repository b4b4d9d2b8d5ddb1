"""A small pull-based dependency graph.

A *cell* holds a value that is set from outside. A *derived* value is computed from cells and other
derived values, and remembers which ones it read. A write only advances the *clock*. The next read
of a derived value recomputes what depends on a real change, and stops wherever a recomputed value
equals the old one.

A *transient* derived value may refer to a source, and so can be released when it is out of date.
The others, such as a result buffer, keep their identity for as long as they stay equal.

A *restless* cell may change in every frame. What read none is not checked again when one changes.
Nothing is checked again for a cell that no derived value has read yet, such as a new object's.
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
_is_restless = operator.attrgetter("is_restless")


class _Reads(threading.local):
    """What the computation running on this thread has read so far."""

    seen: dict[Cell[Any] | Derived[Any], Any] | None = None


_reads = _Reads()
_clock = 0
# The clock after the last change of anything but a restless cell.
_calm_since = 0
# Held for each write and each recomputation, so that values which are read under it fit together.
# Compiling, uploading and the user's own functions stay outside it.
graph_lock = threading.RLock()
# How many derived values are being updated, one within the other, by the thread that has the lock.
_depth = 0
_GREATEST_DEPTH = 16


class _TooDeep(BaseException):
    """Unwinds the stack, which a long chain would overflow, so that `value` is updated first."""

    def __init__(self, value: Derived[Any]) -> None:
        self.value = value


def now() -> int:
    """While this stays the same, no cell anywhere has changed."""
    return _clock


def advance_clock() -> None:
    global _clock, _calm_since
    with graph_lock:
        _calm_since = _clock = _clock + 1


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
        # An array on the host may have changed in place. A view on the GPU knows its like.
        return hasattr(kind, "_is_same") and old._is_same(new)
    try:
        return (old == new) is True
    except ArgumentTypeError:
        # The two hold different arrays on the GPU, which refuse to be compared.
        return False


class Cell(Generic[T]):
    """A value set from outside the graph."""

    __slots__ = ("__weakref__", "_is_read", "_value", "holds_objects", "is_restless", "key", "name")

    def __init__(self, value: T, name: str = "", *, is_restless: bool = False) -> None:
        self.name, self.is_restless = name, is_restless
        # Stands for the value without keeping it alive. None until `make_key` is called.
        self.key: Hashable = None
        # Whether that key has any object by its identity.
        self.holds_objects = False
        self._is_read = False
        self._value = value

    def peek(self) -> T:
        """Reads it without coming to depend on it."""
        return self._value

    def get(self) -> T:
        value, seen = self._value, _reads.seen
        if seen is not None and self not in seen:
            seen[self], self._is_read = value, True
        return value

    def set(self, value: T) -> None:
        global _clock, _calm_since
        with graph_lock:
            self.key = None
            old, self._value = self._value, value
            if not is_same(old, value):
                _clock += 1
                _calm_since = _clock if self._is_read and not self.is_restless else _calm_since

    def set_quietly(self, value: T) -> None:
        """Leaves the clock alone. It is for a cell whose old value no derived value relies on."""
        self.key, self._value = None, value

    def make_key(self, objects: list[Any] | None = None) -> Hashable:
        """Adds those that it has by their identity to `objects`. Call it under the lock."""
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
        self.causes: frozenset[str] = frozenset()
        # Counts the values that it has had.
        self.key = 1
        self.is_restless = False
        # Weak, so that dropping the owner frees its GPU memory at once.
        self.owner: Callable[[], Any] = weakref.ref(owner)
        self._compute = compute
        self._inputs: dict[Cell[Any] | Derived[Any], Any] | None = None
        self._checked_at = -1
        self._value: T = _MISSING

    def get(self) -> T:
        is_fresh = self._checked_at >= (_clock if self.is_restless else _calm_since)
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
        """The cells and lasting values that it comes from, as far back as one `is_enough`."""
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
        """If it is out of date, drops whatever may refer to a source that was replaced."""
        if self._inputs is None or self._checked_at >= (
            _clock if self.is_restless else _calm_since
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
            if self._checked_at >= (_clock if self.is_restless else _calm_since):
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
        self.is_restless = any(map(_is_restless, self._inputs or ()))
        self._checked_at = started

    @staticmethod
    def _is_stale(inputs: dict[Cell[Any] | Derived[Any], Any]) -> bool:
        # In reading order, so that an input which an earlier change made moot is never computed.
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
