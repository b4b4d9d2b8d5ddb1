"""Running results over frames."""

from __future__ import annotations

import attrs

from gpureduce._checks import integer
from gpureduce._errors import ArgumentError
from gpureduce._reactive import Cell, reactive
from gpureduce.algorithms._columns import materialised
from gpureduce.algorithms.reduce._accumulate import accumulate
from gpureduce.api._properties import BufferProperties, TextureProperties, prop
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.groups._lowering import Grouping, lower
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result

_LONGEST_WINDOW = 1 << 28


@reactive
class Accumulate(TextureProperties, BufferProperties, Work):
    """One result for each element, over runs. Each run folds in the source as it is then.

    With `window=n`, the result is over the last n runs, and memory is kept for n states of each
    element.

    An operator's `index` is the number of the run, from 0. The works that read it fold it at most
    once in each command encoder.
    """

    _OFFERS = ("window", "out")

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    window: int | None = prop(integer(1, _LONGEST_WINDOW))

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._start = Cell(0, "reset")

    def reset(self) -> None:
        """Starts again with the next run, as another shape, `op` or `window` does."""
        self._check_not_destroyed()
        self._start.set(self._start.peek() + 1)

    def _accumulated(self) -> object:
        return self._kept.find("states")

    def _grouped(self, input: SelectedInput) -> tuple[SelectedInput, Groups]:
        """Its window spans runs, and so groups none of the source's elements."""
        if self.keepdims:
            raise ArgumentError("keepdims is for axis, and has no meaning for Accumulate")
        if self.trailing:
            raise ArgumentError("Accumulate takes no trailing; its window always ends at this run")
        return lower(input, Grouping(groups=self.groups))

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        op = self._typed("op", captures)
        return accumulate(recording, input, op, self._kept, self._start.get(), self.window)

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Slices would each need states of their own, so a long tuple is written out."""
        input = materialised(recording, input, 0) if input.slices() else input
        return self._compute(recording, input, groups, captures)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return False, bool(input.shape)
