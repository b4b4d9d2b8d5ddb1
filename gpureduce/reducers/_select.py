"""The selected elements themselves."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import reactive
from gpureduce.algorithms._grouping import Grouping
from gpureduce.algorithms.choosing._select import select_elements
from gpureduce.gpu._guards import check_usage
from gpureduce.inputs._selection import Selection
from gpureduce.reducers._properties import BufferProperties, TextureProperties, prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording

_EXAMPLE = "as in gr.Array(draw_arguments, np.uint32)[1:2]"


def _count_out(value: Any, name: str) -> Array:
    if not isinstance(value, Array) or value._work:
        raise ArgumentTypeError(
            f"{name} must be a gr.Array over a buffer of yours, {_EXAMPLE}, not {value!r}"
        )
    view = value._view()
    if view.size != 1 or view.dtype != np.uint32 or view.offset % 4:
        raise ArgumentError(f"{name} must be one aligned uint32, {_EXAMPLE}, not {value!r}")
    check_usage(view.buffer, "STORAGE")
    return value


def check_choosing(work: Reducer, input: Selection) -> None:
    """Refuses the properties that mean nothing where elements are chosen, and not combined."""
    name = type(work).__name__
    if input.has("weight"):
        raise ArgumentError(f"weights would weigh nothing in {name}; zip them, and use transform")


@reactive
class Select(TextureProperties, BufferProperties, Reducer):
    """The elements that `where`, `mask` and `skip` select, in source order, after `transform`.

    With `indices`, their flat indices instead. An element of several channels is selected if all of
    them are, and gives a row.

    `output` has room for every element of the source, and a work that reads it sees only the
    selected ones. Numbers there have at least 32 bits, and indices are uint32. `count_out` is an
    `Array` of one uint32 that gets their number, such as the instance count of an indirect draw.
    """

    indices: bool = prop(boolean, False)
    count_out: Array | None = prop(_count_out)

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        check_choosing(self, input)
        count_out = None if self.count_out is None else self.count_out._view()
        return select_elements(self.device, input, self.indices, count_out)
