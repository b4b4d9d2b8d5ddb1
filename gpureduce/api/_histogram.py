"""Histograms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from gpureduce._checks import boolean
from gpureduce._reactive import Interpreted, reactive
from gpureduce.algorithms.histogram._histogram import histogram
from gpureduce.algorithms.histogram._records import ParamRange
from gpureduce.api._bins import check_bins, check_range, opened_range
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import BufferProperties, prop
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._node import Node
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View


def _range(value: Any) -> Any:
    checked = check_range(value)
    return Interpreted(value, checked) if isinstance(checked, ParamRange) else checked


@reactive
class Histogram(BufferProperties, Draggable):
    """Counts the elements of textures, a buffer or an array in bins, as `numpy.histogram` does.

    `reduce()` gives `(counts, edges)`, and with `sums=True` each bin's sum as a third array. `bins`
    is their number, or their edges. `range` is `(low, high)` as numbers or `Param`s, a reducer with
    `ops.minmax`, which is run first, or None for the data's own finite range.
    """

    _OFFERS = ("axis", "tile_size", "by", "segments", "regions", "out")

    bins: int | Sequence[float] = attrs.field(default=256, converter=check_bins, kw_only=False)
    range: Any = attrs.field(default=None, converter=_range, kw_only=False)
    sums: bool = prop(boolean, False)

    def _reruns(self) -> list[Node]:
        return [self.range] if isinstance(self.range, Node) else []

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        ends = opened_range(self._meaning("range"))
        return histogram(recording, input, groups, self._meaning("bins"), ends, self.sums)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return super()._kept_axes(input, groups)[0], False

    def _numbers(self, result: Result) -> View:
        return result.view.field("counts")

    def _texels(self, result: Result) -> tuple[View, int]:
        """The counts. Their bins are the texture's columns, so channels must come after those."""
        counts = self._numbers(result)
        rank = len(counts.shape) - result.layout.has_channels
        order = [*range(rank - 1), -1, -2][: len(counts.shape)]
        shape, strides = (tuple(each[k] for k in order) for each in (counts.shape, counts.strides))
        return attrs.evolve(counts, shape=shape, strides=strides), rank
