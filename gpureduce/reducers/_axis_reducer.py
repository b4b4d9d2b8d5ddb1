"""What the reducers of arrays and of buffers with a shape have in common."""

from __future__ import annotations

from gpureduce._checks import boolean
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._code import Code
from gpureduce.reducers._axis_choice import axis_numbers
from gpureduce.reducers._axis_stage import AxisStage
from gpureduce.reducers._properties import prop
from gpureduce.reducers._reducer import TileReducer


@reactive
class AlongAxes(TileReducer):
    axis: int | tuple[int, ...] | None = prop(axis_numbers)
    keepdims: bool = prop(boolean, False)

    @derived
    def _number_code(self) -> Code:
        """How the source holds each number, whatever its channels."""
        return self._reading.code

    @derived
    def _axis_stage(self) -> AxisStage:
        code, in_order = self._number_code | self._selection.code, not self.op.commutative
        return AxisStage(
            self.device, self.pipeline_cache, code, self._instance, in_order, self._request
        )
