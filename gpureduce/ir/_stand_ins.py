"""Avoids translating a function again when only a captured number has changed, as in a sweep.

A *stand-in* is a Param that replaces the changed number. A Param behaves like the constant only
when it meets a float in a comparison or in + - * /. For any other use the translator raises
`NeedsConstant`, and from then on the function is translated for each value.
"""

from __future__ import annotations

from attrs import define, field

from gpureduce._memo import memoised
from gpureduce.ir._front_end._definition import Definition
from gpureduce.ir._front_end._values import Captured, Literal, Value
from gpureduce.ir._param import LARGEST_FLOAT32, ParamWord, StandIn, Word, float_words


@define
class _Seen:
    """What one function has captured so far."""

    # Each captured value in the first call, or None if it was no plain number.
    first: tuple[float | None, ...] | None = None
    # The indices in `first` that have had another value since.
    changed: set[int] = field(factory=set)
    needs_constants: bool = False


@memoised
def _seen(definition: Definition) -> _Seen:
    return _Seen()


def _plain_number(value: Value) -> float | None:
    if not isinstance(value, Literal) or type(value.value) not in (int, float):
        return None
    number = float(value.value)  # type: ignore[arg-type]
    return number if abs(number) <= LARGEST_FLOAT32 else None


def with_stand_ins(function: Captured, words: dict[Word, int]) -> Captured:
    """The function with a stand-in for each changed number. Their bits are added to `words`."""
    seen, numbers = _seen(function.definition), tuple(map(_plain_number, function.outside))
    seen.first = seen.first or numbers
    seen.changed.update(k for k, number in enumerate(numbers) if number != seen.first[k])
    if seen.needs_constants or not seen.changed:
        return function
    outside = list(function.outside)
    for place, number in enumerate(numbers):
        if number is not None and place in seen.changed:
            outside[place] = stand_in = StandIn(len(words))
            own = stand_in, ParamWord(stand_in, 1), ParamWord(stand_in, 2)
            words.update(zip(own, float_words(number), strict=True))
    return Captured(function.definition, tuple(outside), function.defaults)


def keep_constants(definition: Definition) -> None:
    _seen(definition).needs_constants = True
