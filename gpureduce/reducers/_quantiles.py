"""Exact quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._checks import one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted, reactive
from gpureduce.algorithms._grouping import Grouping
from gpureduce.algorithms.binning._quantiles import quantiles
from gpureduce.algorithms.binning._ranks import METHODS, Fractions
from gpureduce.inputs._selection import Selection
from gpureduce.reducers._draggable import Draggable
from gpureduce.reducers._properties import BufferProperties, prop, real_numbers
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording

MAX_QUANTILES = 4096


def check_fractions(value: Any) -> Interpreted:
    q = real_numbers(value)
    if q is None:
        raise ArgumentTypeError(f"q must be a number from 0 to 1, or several, not {value!r}")
    if not 1 <= q.size <= MAX_QUANTILES:
        raise ArgumentError(f"q must have from 1 to {MAX_QUANTILES:,} numbers, not {q.size:,}")
    if (outside := q[~((q >= 0) & (q <= 1))]).size:
        raise ArgumentError(f"q must be from 0 to 1, not {outside[0]}; divide a percentile by 100")
    distinct, places = np.unique(np.abs(q.astype(np.float64)).ravel(), return_inverse=True)
    meaning = Fractions(q.shape, (*distinct.tolist(),), (*places.tolist(),))
    return Interpreted(value, meaning)


@reactive
class Quantiles(BufferProperties, Draggable):
    """The exact quantiles of textures, a buffer or an array, as `numpy.quantile` gives them.

    `q` is a number from 0 to 1, or several. The result has the shape of `q`, followed by the
    channels if there are several. The source is read at most once for each byte of an element,
    however many `q` there are. Only short lines along an `axis` are copied and sorted.
    """

    _OFFERS = ("axis", "out")

    q: float | Sequence[float] = attrs.field(converter=check_fractions, kw_only=False)
    method: str = prop(one_of(*METHODS), "linear")

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        if input.has("weight"):
            raise ArgumentError("weights would weigh nothing in Quantiles; a Histogram takes them")
        return quantiles(self.device, input, grouping, self._meaning("q"), METHODS[self.method])
