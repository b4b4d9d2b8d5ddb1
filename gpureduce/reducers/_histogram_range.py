"""Ranges that reducers leave on the GPU."""

from __future__ import annotations

import weakref
from typing import Any

from gpureduce._errors import ArgumentError
from gpureduce._reactive import derived
from gpureduce.gpu._code import library_module
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import WeslText
from gpureduce.ops._elements import DType
from gpureduce.reducers._launch import Request
from gpureduce.reducers._reducer import Reducer
from gpureduce.reducers._results import Layout
from gpureduce.reducers._selection import Selecting, Selection
from gpureduce.reducers._tiling import Reader


class FiniteRange(Reducer):
    """The range of the finite values that other work selects. That work is its `source`."""

    @classmethod
    def of(cls, work: Selecting) -> FiniteRange:
        op = BinOp._of(WeslText(library_module("histogram/finite_range.wesl")), True, "range")
        # Weak, so that dropping the work frees its GPU memory at once.
        return cls(weakref.proxy(work), op, device=work.device, pipeline_cache=work.pipeline_cache)

    def _check_source(self, source: Any) -> None:
        pass

    @derived
    def _reader(self) -> Reader:
        reader: Reader = self.source._reader
        return reader

    @derived
    def _selection(self) -> Selection:
        selection: Selection = self.source._selection
        return selection

    @derived
    def _request(self) -> Request:
        return Request()


def range_places(layout: Layout, value: DType, shape: tuple[int, ...]) -> dict[str, int]:
    """Where `edges.wesl` finds the ends in a reducer's result. `shape` is that of the channels."""
    fields: Any = layout.dtype.fields or {}
    if not {"min", "max"} <= fields.keys() or layout.shape not in ((), shape):
        raise ArgumentError(
            "a reducer given as range must give one min and max, or one for each channel of the "
            f"histogram; use ops.minmax. This one gives {layout.dtype} with shape {layout.shape}"
        )
    if {fields["min"][0], fields["max"][0]} != {value}:
        raise ArgumentError(
            f"the reducer given as range finds {fields['min'][0]} values, but the histogram counts "
            f"{value}; give both the same raw, dtype and transform"
        )
    return {
        "min_word": fields["min"][1] // 4,
        "max_word": fields["max"][1] // 4,
        "channel_words": layout.dtype.itemsize // 4 if layout.shape else 0,
    }
