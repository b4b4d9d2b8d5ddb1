"""`skip`, `where` and `transform`: the load stage that follows every kind of source."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from gpureduce._checks import one_of
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._code import Code, flags
from gpureduce.ops._elements import DType, value_code, widened
from gpureduce.reducers._properties import expression, prop
from gpureduce.reducers._tiling import Reader, Reading
from gpureduce.reducers._work import Work

check_skip = one_of("nan", "nonfinite")


@attrs.frozen
class Selection:
    """`code` completes `gpureduce::load::selection`, whose values have the type `value`."""

    code: Code
    element: DType

    @property
    def value(self) -> DType:
        return widened(self.element)


@reactive
class Selecting(Work):
    """Work on the elements of a source. A subclass gives the derived value `_reader`."""

    skip: str | None = prop(check_skip)
    where: Callable[[Any], Any] | str | None = prop(expression)
    transform: Callable[[Any], Any] | str | None = prop(expression)

    @derived
    def _reader(self) -> Reader:
        raise NotImplementedError

    @derived
    def _reading(self) -> Reading:
        return self._reader.reading

    @derived
    def _selection(self) -> Selection:
        device, value = self.device, self._reading.element
        context = value_code(widened(value), device)
        code = flags(SKIP_NAN=self.skip == "nan", SKIP_NONFINITE=self.skip == "nonfinite")
        if where := self._meaning("where"):
            code |= flags("WHERE") | where.apply("predicate", value, 1, context, device).code
        if transform := self._meaning("transform"):
            applied = transform.apply("transform", value, 1, context, device)
            code, value = code | flags("TRANSFORM") | applied.code, applied.result
        return Selection(code | value_code(widened(value), device), value)
