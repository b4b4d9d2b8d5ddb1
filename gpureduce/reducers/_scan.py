"""Prefix scans."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce import ops
from gpureduce._checks import boolean
from gpureduce._reactive import reactive
from gpureduce.algorithms.scan._initial import check_initial
from gpureduce.algorithms.scan._scan import scan
from gpureduce.inputs._kinds import BUFFERS
from gpureduce.ops._binop import BinOp
from gpureduce.reducers._properties import BufferLaunch, BufferProperties, check_operator, prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording


@reactive
class PrefixScan(BufferProperties, BufferLaunch, Reducer):
    """For each element of a buffer or an `Array`, the reduction of it and all that come before.

    With `exclusive`, of only those before. The scan starts from `initial`, if one is given.
    """

    _TAKES = (BUFFERS,)

    op: BinOp = attrs.field(default=ops.sum, converter=check_operator, kw_only=False)
    exclusive: bool = prop(boolean, False)
    initial: float | tuple[Any, ...] | None = prop(check_initial)

    def _record(self, captures: Captures) -> Recording:
        input, op = self._input(captures), self._typed("op", captures)
        return scan(self.device, input, op, self.exclusive, self.initial, self._request)
