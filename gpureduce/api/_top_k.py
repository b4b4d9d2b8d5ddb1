"""The largest or the smallest elements."""

from __future__ import annotations

import attrs

from gpureduce._checks import boolean, integer
from gpureduce._reactive import reactive
from gpureduce.algorithms.select._top import top_k
from gpureduce.api._properties import converter
from gpureduce.api._select import Choosing
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@reactive
class TopK(Choosing):
    """The `k` largest selected elements, or the smallest, as `(values, flat indices)`.

    They are the first `k` of a `Sort`, so a NaN is the largest. If fewer are selected, the result
    has fewer. With a grouping, each group has `k`, and the index −1 fills those that have fewer.

    `output` has `k` elements with the fields "values" and "indices", and a work that reads it sees
    only those that were found. Numbers there have at least 32 bits, and indices are uint32.
    """

    _OFFERS = ("axis", "tile_size", "by", "segments", "regions", "out")

    k: int = attrs.field(converter=converter(integer(1), optional=False), kw_only=False)
    largest: bool = attrs.field(
        default=True, converter=converter(boolean, optional=False), kw_only=False
    )

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return top_k(recording, input, groups if self._has_grouping else None, self.k, self.largest)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return Work._kept_axes(self, input, groups)[0], False
