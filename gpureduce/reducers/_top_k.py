"""The largest or the smallest elements."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._checks import boolean, integer
from gpureduce._errors import ArgumentError
from gpureduce._reactive import reactive
from gpureduce.algorithms._grouping import Grouping
from gpureduce.algorithms.choosing._top import top_k
from gpureduce.inputs._selection import Selection
from gpureduce.reducers._properties import BufferProperties, TextureProperties, converter
from gpureduce.reducers._reducer import Reducer
from gpureduce.reducers._select import check_choosing
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording

MAX_K = 4096


def _k(value: Any, name: str) -> int:
    if (k := int(integer(1)(value, name))) > MAX_K:
        raise ArgumentError(
            f"{name} must be at most {MAX_K:,}, not {k:,}; for more, find a threshold with "
            "Quantiles, and Select what passes it"
        )
    return k


@reactive
class TopK(TextureProperties, BufferProperties, Reducer):
    """The `k` largest selected elements, or the smallest, as `(values, flat indices)`.

    The best comes first, and of equal ones the first in the source. NaN wins unless it is skipped,
    as in `argmax`. `k` is at most 4,096. If fewer are selected, the result has fewer.

    `output` has `k` elements with the fields "values" and "indices", and a work that reads it sees
    only those that were found. Numbers there have at least 32 bits, and indices are uint32.
    """

    k: int = attrs.field(converter=converter(_k, optional=False), kw_only=False)
    largest: bool = attrs.field(
        default=True, converter=converter(boolean, optional=False), kw_only=False
    )

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        check_choosing(self, input)
        return top_k(self.device, input, self.k, self.largest)
