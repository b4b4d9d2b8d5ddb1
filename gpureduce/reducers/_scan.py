"""Prefix scans."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce import ops
from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError
from gpureduce._reactive import reactive
from gpureduce.algorithms._grouping import Grouping
from gpureduce.algorithms.scan._initial import check_initial
from gpureduce.algorithms.scan._scan import scan
from gpureduce.inputs._kinds import BUFFERS, HOST_ARRAYS
from gpureduce.inputs._selection import Selection
from gpureduce.ops._binop import BinOp
from gpureduce.reducers._properties import BufferLaunch, BufferProperties, check_operator, prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording


@reactive
class PrefixScan(BufferProperties, BufferLaunch, Reducer):
    """For each element of a buffer or an array, the reduction of it and all that come before.

    With `exclusive`, of only those before. The scan starts from `initial`, if one is given.
    With no `axis`, it runs through the flattened array.
    """

    _TAKES = (HOST_ARRAYS, BUFFERS)
    _OFFERS = ("axis", "out")

    op: BinOp = attrs.field(default=ops.sum, converter=check_operator, kw_only=False)
    exclusive: bool = prop(boolean, False)
    initial: float | tuple[Any, ...] | None = prop(check_initial)

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        if isinstance(self.axis, tuple) or self.keepdims:
            raise ArgumentError(
                "a scan runs along one axis, and keeps it; give one number, and no keepdims"
            )
        op = self._operator(input, captures)
        return scan(self.device, input, op, self.axis, self.exclusive, self.initial, self._request)
