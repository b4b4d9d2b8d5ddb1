"""Spares a function its translation when only a captured number has changed, as in a sweep.

A *stand-in* is a Param in the place of that number. It means the same as the constant only where it
meets a float in a comparison or in + - * /. Anywhere else the translator refuses it, and the
function is translated for each value: see _back_ends/_wgsl_constants.py.
"""

from __future__ import annotations

import functools

from attrs import define, field

from gpureduce.ir._front_end._definition import Definition
from gpureduce.ir._front_end._values import Captured, Literal, Value
from gpureduce.ir._param import LARGEST_FLOAT32, ParamWord, StandIn, Word, float_words


@define
class _Seen:
    first: tuple[float | None, ...] | None = None
    # The numbers of the references that have had another value since.
    changed: set[int] = field(factory=set)
    needs_constants: bool = False


@functools.lru_cache(maxsize=512)
def _seen(definition: Definition) -> _Seen:
    return _Seen()


def _plain_number(value: Value) -> float | None:
    if not isinstance(value, Literal) or type(value.value) not in (int, float):
        return None
    number = float(value.value)  # type: ignore[arg-type]
    return number if abs(number) <= LARGEST_FLOAT32 else None


def with_stand_ins(function: Captured, words: dict[Word, int]) -> Captured:
    """Adds the words of each stand-in to `words`."""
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
