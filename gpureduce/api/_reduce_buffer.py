"""The reducer of buffers."""

from __future__ import annotations

import attrs

from gpureduce._axes import array_shape
from gpureduce._reactive import reactive
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.api._properties import BufferLaunch, BufferProperties, prop
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._kinds import BUFFERS
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@reactive
class ReduceBuffer(BufferProperties, BufferLaunch, Work):
    """Reduces a buffer, an `Array` or another work's output to one value, or one a component.

    With a `shape`, a buffer is a row-major array. `axis` and `keepdims` are as in NumPy.
    """

    _TAKES = (BUFFERS,)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    shape: tuple[int, ...] | None = prop(array_shape)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return reduce(recording, input, self._operator(input, captures), groups, self._request)
