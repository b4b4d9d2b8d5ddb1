"""Prefix scans."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce import ops
from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError
from gpureduce._reactive import reactive
from gpureduce.algorithms.scan._grouped import ScanOptions, prefix_scan
from gpureduce.algorithms.scan._initial import check_initial
from gpureduce.algorithms.scan._scan import WRAPPING_SUM
from gpureduce.api._properties import (
    BufferLaunch,
    BufferProperties,
    TextureProperties,
    prop,
)
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@reactive
class PrefixScan(TextureProperties, BufferProperties, BufferLaunch, Work):
    """For each element, the reduction of it and all that come before.

    With `exclusive`, of only those before. The scan starts from `initial`, if one is given.
    With no `axis`, it runs through the flattened source. With groups, it starts again in each.
    As in `numpy.cumsum`, integers add up in 64 bits unless a `dtype` is given.
    """

    _OFFERS = ("axis", "by", "segments", "out")
    _CONVERTS = True

    op: BinOp = attrs.field(default=ops.sum, converter=check_operator, kw_only=False)
    exclusive: bool = prop(boolean, False)
    initial: float | tuple[Any, ...] | None = prop(check_initial)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        if self.keepdims:
            raise ArgumentError("a scan keeps all of its axes; leave keepdims out")
        op, signature = self._operator(input, captures), input.signature
        is_float, has_dtype = widened(signature.element).kind == "f", self._is_set("dtype")
        if op == ops.sum and not is_float and has_dtype:
            op = WRAPPING_SUM
        elif op == ops.sum and signature.element.kind == "b":
            input = input.choosing(dtype=DTYPES["i32"])  # Bools add up as int64, as in NumPy.
        # A transform gives at least 32 bits, unless its values are then converted.
        is_own = signature.is_stored or input.choices.dtype == signature.element
        is_narrow = is_own and signature.element.itemsize < 4 and signature.element.kind != "b"
        narrows = is_narrow and (is_float or has_dtype or op._definition.traits.picks_element)
        options = ScanOptions(
            self.axis,
            self.exclusive,
            self.initial,
            signature.element if narrows else None,
            self._request,
        )
        return prefix_scan(recording, input, op, groups, options)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return bool(input.shape), bool(input.shape) and self._has_grouping
