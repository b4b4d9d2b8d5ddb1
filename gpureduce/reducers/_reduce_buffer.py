"""The reducer of buffers."""

from __future__ import annotations

import attrs

from gpureduce._axes import array_shape, axis_numbers
from gpureduce._checks import boolean
from gpureduce._reactive import reactive
from gpureduce.algorithms.reduce._reduce import reduce_all
from gpureduce.inputs._kinds import BUFFERS
from gpureduce.ops._binop import BinOp
from gpureduce.reducers._properties import BufferLaunch, BufferProperties, check_operator, prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording


@reactive
class ReduceBuffer(BufferProperties, BufferLaunch, Reducer):
    """Reduces a buffer, an `Array` or another work's output to one value, or one a component.

    With a `shape`, a buffer is a row-major array. `axis` and `keepdims` are as in NumPy.
    """

    _TAKES = (BUFFERS,)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    shape: tuple[int, ...] | None = prop(array_shape)
    axis: int | tuple[int, ...] | None = prop(axis_numbers)
    keepdims: bool = prop(boolean, False)

    def _record(self, captures: Captures) -> Recording:
        input, op = self._input(captures), self._typed("op", captures)
        return reduce_all(
            self.device, input, op, self._request, axis=self.axis, keepdims=self.keepdims
        )
