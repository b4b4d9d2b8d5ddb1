"""Numbers that the host knows only while a plan executes: loop variables and timers."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError

# The numbers of the loop variables and timers at one point of an execution.
Known = Mapping["PlanVariable", Any]


def _arithmetic(function: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
    def method(self: Value, other: object) -> Any:
        other = other.item() if isinstance(other, np.generic) else other
        if not isinstance(other, Value | numbers.Real):
            return NotImplemented
        return _Formula(function, (other, self) if reflected else (self, other))

    return method


class Value:
    """A number that is not known yet. Arithmetic on a `Value` gives a `Value`."""

    # A number of the same type, to use where only the type matters.
    sample: int | float

    def evaluate(self, known: Known) -> Any:
        raise NotImplementedError

    def variables(self) -> Iterator[PlanVariable]:
        raise NotImplementedError

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, reflected=True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, reflected=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, reflected=True)
    __truediv__ = _arithmetic(operator.truediv)
    __rtruediv__ = _arithmetic(operator.truediv, reflected=True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, reflected=True)
    # NumPy's scalars then leave the arithmetic to the methods above.
    __array_ufunc__ = None

    def __neg__(self) -> Value:
        return _Formula(operator.sub, (0, self))

    def __bool__(self) -> bool:
        raise ArgumentTypeError(
            "a loop variable or timer has no value while the plan is recorded, so Python cannot "
            "branch on it or compare it; test it in a kernel, or nest two loops"
        )

    def __eq__(self, other: object) -> bool:
        # `bool` raises. Otherwise `if i % 100 == 0:` would silently never hold.
        return self is other if isinstance(other, Value) else bool(self)

    __hash__ = object.__hash__
    __lt__ = __le__ = __gt__ = __ge__ = lambda self, _: bool(self)

    def __str__(self) -> str:
        raise ArgumentTypeError(
            "a loop variable or timer has no value while the plan is recorded, so Python cannot "
            "put it in a string; give it to emit, as in plan.emit('step %d', i)"
        )

    def __format__(self, _: str) -> str:
        return str(self)

    def __repr__(self) -> str:
        return "<a loop variable or timer>"


class PlanVariable(Value):
    def evaluate(self, known: Known) -> Any:
        try:
            return known[self]
        except KeyError:
            raise ArgumentError("a toc was used that never ran: its loop had no trips") from None

    def variables(self) -> Iterator[PlanVariable]:
        yield self


class LoopVariable(PlanVariable):
    """The number of a loop's current iteration."""

    sample = 0


class Timer(PlanVariable):
    """The seconds that a `toc` measured when it last ran."""

    sample = 0.0


class Tic:
    """The moment when a `tic` last ran."""


class _Formula(Value):
    def __init__(self, function: Callable[[Any, Any], Any], operands: tuple[Any, Any]) -> None:
        self._function, self._operands = function, operands
        whole = all(isinstance(sample_of(operand), int) for operand in operands)
        self.sample = 0 if whole and function is not operator.truediv else 0.0

    def evaluate(self, known: Known) -> Any:
        left, right = self._operands
        return self._function(value_of(left, known), value_of(right, known))

    def variables(self) -> Iterator[PlanVariable]:
        return variables_in(self._operands)


def value_of(given: Any, known: Known) -> Any:
    return given.evaluate(known) if isinstance(given, Value) else given


def sample_of(given: Any) -> Any:
    """Replaces each `Value` by its sample, in tuples too."""
    if isinstance(given, tuple):
        items = [sample_of(item) for item in given]
        return given._make(items) if hasattr(given, "_make") else tuple(items)
    return given.sample if isinstance(given, Value) else given


def variables_in(given: Any) -> Iterator[PlanVariable]:
    for item in flattened(given):
        if isinstance(item, Mapping):
            yield from variables_in(list(item.values()))
        elif isinstance(item, Value):
            yield from item.variables()
