"""Histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._checks import boolean, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted, derived, reactive
from gpureduce.gpu._code import Code, mounted
from gpureduce.gpu._dispatch import Step
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._pipelines import Kernel
from gpureduce.ops._elements import DType
from gpureduce.reducers._histogram_bins import (
    GUESS_LIMITS,
    Array,
    edge_dtype,
    even_bins,
    given_bins,
    ruler_dtype,
)
from gpureduce.reducers._histogram_range import FiniteRange, range_places
from gpureduce.reducers._properties import prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.reducers._results import byte_size
from gpureduce.reducers._sourced import resources_in
from gpureduce.reducers._tally import Cells, Tallying, real_numbers
from gpureduce.reducers._tiling import ceil_div
from gpureduce.reducers._work import Work

MAX_BINS = 65536


class Counts(NamedTuple):
    counts: Array
    edges: Array


class CountsAndSums(NamedTuple):
    counts: Array
    edges: Array
    sums: Array


@attrs.frozen
class HistogramLayout:
    """A record for each channel."""

    dtype: DType
    shape: tuple[int, ...]

    def decode(self, data: bytearray) -> Counts | CountsAndSums:
        records = np.ndarray(self.shape, self.dtype, data)
        counts, edges = records["counts"].astype(np.int64), records["edges"].copy()
        if "sums" in (self.dtype.names or ()):
            return CountsAndSums(counts, edges, records["sums"].copy())
        return Counts(counts, edges)


def _bins(value: Any) -> Interpreted:
    """It means a number of bins, or a tuple of edges."""
    edges = real_numbers(value)
    if edges is None or edges.ndim == 0:
        count = integer(1, MAX_BINS)(value, "bins")
        return Interpreted(count, count)
    if edges.ndim > 1 or not 2 <= len(edges) <= MAX_BINS + 1:
        raise ArgumentError(
            f"bins must be a number, or 2 to {MAX_BINS + 1:,} edges, not an array of {edges.shape}"
        )
    if not np.isfinite(edges).all() or (edges[1:] < edges[:-1]).any():
        raise ArgumentError(f"the edges in bins must be finite and must not fall, unlike {edges}")
    meaning = tuple(edges.astype(np.float64).tolist())
    return Interpreted(meaning, meaning)


def _range(value: Any) -> tuple[float, float] | Work | None:
    if value is None or isinstance(value, Reducer):
        return value
    ends = real_numbers(value)
    if ends is None or ends.shape != (2,):
        raise ArgumentTypeError(
            f"range must be (low, high), a reducer with ops.minmax, or None, not {value!r}"
        )
    low, high = map(float, ends)
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ArgumentError(
            f"range must be finite, not ({low}, {high}); None takes the data's own finite range"
        )
    if low > high:
        raise ArgumentError(f"range=({low}, {high}) is reversed; it is (low, high)")
    return low, high


def _sum_words(value: DType) -> int:
    """See histogram/sums.wesl. A float's has room for every exponent, 2³² terms and a sign."""
    if value.kind != "f":
        return 2
    limits = np.finfo(value)
    return ceil_div(limits.maxexp - limits.minexp + limits.nmant + 33, 32)


@reactive
class Histogram(Tallying):
    """Counts the elements of textures, a buffer or an array in bins, as `numpy.histogram` does.

    `reduce()` gives `(counts, edges)`, and with `sums=True` each bin's sum as a third array. `bins`
    is their number, or their edges. `range` is `(low, high)`, a reducer with `ops.minmax`, which is
    run first, or None for the data's own finite range.
    """

    bins: int | Sequence[float] = attrs.field(default=256, converter=_bins, kw_only=False)
    range: tuple[float, float] | Work | None = attrs.field(
        default=None, converter=_range, kw_only=False
    )
    sums: bool = prop(boolean, False)

    def _begin_use(self) -> None:
        super()._begin_use()
        if isinstance(reducer := self.range, Work):
            with reducer._lock:
                reducer._begin_use()

    def _interrupted(self) -> None:
        super()._interrupted()
        if isinstance(self.range, Work):
            self.range._interrupted()

    def _changes_unseen(self) -> bool:
        return super()._changes_unseen() or isinstance(self.range, Work)

    @derived
    def _source_guard(self) -> Guard:
        resources = resources_in(self._source)
        if isinstance(reducer := self.range, Work):
            if reducer.device is not self.device:
                raise ArgumentError(
                    "the reducer given as range belongs to another device; make both on one"
                )
            resources += [*resources_in(reducer._source), reducer._result_buffer]
        return Guard(self.device, resources)

    @derived
    def _bin_count(self) -> int:
        bins: int | tuple[float, ...] = self._meaning("bins")
        return bins if isinstance(bins, int) else len(bins) - 1

    @derived
    def _value(self) -> DType:
        return self._selection.value

    @derived
    def _layout(self) -> HistogramLayout:
        value, bins = self._value, self._bin_count
        fields: list[Any] = [("counts", "u4", (bins,)), ("edges", edge_dtype(value), (bins + 1,))]
        fields += [("sums", f"{value.kind}8", (bins,))] if self.sums else []
        layout = HistogramLayout(np.dtype(fields, align=True), self._reading.shape)
        self._check_size(byte_size(layout), "the result")
        return layout

    @derived
    def _channel_cells(self) -> Cells:
        cells = Cells(self._bin_count, side_bytes=self._value.itemsize)
        if self.sums:
            return attrs.evolve(cells, words=1 + _sum_words(self._value), extra="TALLY_SUMS")
        return cells

    @derived
    def _tallier(self) -> Code:
        return mounted("tallier", "histogram/tallier.wesl")

    @derived
    def _edges_stage(self) -> Kernel:
        return self._item_kernel("histogram/edges.wesl", GUESS_LIMITS)

    @derived
    def _finish_stage(self) -> Kernel:
        return self._item_kernel("histogram/finish.wesl", Code())

    @derived
    def _finite_range(self) -> FiniteRange:
        self._interruption.get()
        return FiniteRange.of(self)

    @derived
    def _range_reducer(self) -> Work | None:
        """None if the host knows the edges."""
        if isinstance(self.bins, tuple) and self.range is not None:
            raise ArgumentError("bins gives the edges, so range can have no effect; set it to None")
        if isinstance(self.bins, tuple) or isinstance(self.range, tuple):
            return None
        return self.range or self._finite_range

    @derived
    def _bin_buffers(self) -> dict[str, wgpu.GPUBuffer]:
        names = "histogram_edges", "histogram_thresholds", "histogram_rulers"
        value, count, channels = self._value, self._bin_count, self._channels
        if self._range_reducer is not None:
            edges, ruler = edge_dtype(value).itemsize * (count + 1), ruler_dtype(value).itemsize
            sizes = edges, value.itemsize * count, ruler
            buffers = [self._working_buffer(channels * size, "the bins") for size in sizes]
        else:
            if isinstance(self.range, tuple):
                bins = even_bins(count, *self.range, value)
            else:
                bins = given_bins(np.array(self.bins), value, "bins")
            rows = bins.edges, bins.thresholds, bins.ruler
            buffers = [self._constant_buffer(row, channels) for row in rows]
        return dict(zip(names, buffers, strict=True))

    def _edge_steps(self) -> list[Step]:
        if (reducer := self._range_reducer) is None:
            return []
        places = range_places(reducer._layout, self._value, self._reading.shape)
        resources = {
            "edges_job": {"bins": self._bin_count, **places},
            "range_words": reducer._result_buffer,
            **self._bin_buffers,
        }
        grid = self._item_grid(self._bin_count + 1)
        return [*reducer._steps, Step(self._edges_stage, resources, grid)]

    def _finish_step(self) -> Step:
        record: Any = self._layout.dtype
        resources = {
            "record_layout": {
                "length": record.itemsize // 4,
                "edge_length": record["edges"].base.itemsize // 4,
                **{name: record.fields[name][1] // 4 for name in record.names[1:]},
            },
            "histogram_result": self._result_buffer,
            **self._bin_buffers,
            **self._table_resources(),
        }
        return Step(self._finish_stage, resources, self._item_grid(self._bin_count + 1))

    @derived
    def _steps(self) -> tuple[Step, ...]:
        # First, so that a result which is too large is refused before anything is built.
        finish = self._finish_step()
        return *self._edge_steps(), *self._tally_steps(self._bin_buffers), finish
