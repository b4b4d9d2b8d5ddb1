"""Running results over frames."""

from __future__ import annotations

import attrs

from gpureduce._reactive import Cell, reactive
from gpureduce.algorithms.reduce._accumulate import accumulate
from gpureduce.api._properties import BufferProperties, TextureProperties, check_operator
from gpureduce.api._reducer import Reducer
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@reactive
class Accumulate(TextureProperties, BufferProperties, Reducer):
    """One result for each element, over runs. Each run folds in the source as it is then.

    An operator's `index` is the number of the run, from 0. The works that read it fold it at most
    once in each command encoder.
    """

    _OFFERS = ("out",)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._start = Cell(0, "reset")

    def reset(self) -> None:
        """Starts again with the next run, as a source of another shape or another `op` does."""
        self._check_not_destroyed()
        self._start.set(self._start.peek() + 1)

    def _accumulated(self) -> object:
        return self._kept.find("states")

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return accumulate(
            recording, input, self._typed("op", captures), self._kept, self._start.get()
        )

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return False, bool(input.shape)
