"""Exact quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._checks import one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted, reactive
from gpureduce.algorithms.quantiles._quantiles import quantiles
from gpureduce.algorithms.quantiles._ranks import METHODS, Fractions
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import BufferProperties, prop, real_numbers
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result

MAX_QUANTILES = 4096


def check_fractions(value: Any) -> Interpreted:
    q = real_numbers(value, "q")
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
    however many `q` there are. Small groups, and elements with weights, are sorted instead.
    """

    q: float | Sequence[float] = attrs.field(converter=check_fractions, kw_only=False)
    method: str = prop(one_of(*METHODS), "linear")

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return quantiles(recording, input, groups, self._meaning("q"), METHODS[self.method])

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        first, last = super()._kept_axes(input, groups)
        return first and not self._meaning("q").shape, last
