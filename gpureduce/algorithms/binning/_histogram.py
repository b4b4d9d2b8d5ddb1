"""The dispatches of a histogram."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.binning._bins import (
    GUESS_LIMITS,
    Array,
    Bins,
    edge_dtype,
    even_bins,
    given_bins,
    ruler_dtype,
)
from gpureduce.algorithms.binning._tally import Cells, Tally
from gpureduce.algorithms.reduce._reduce import reduce_all
from gpureduce.gpu._code import Code, library_module, mounted
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import WeslText
from gpureduce.ops._elements import DType, widened
from gpureduce.runtime._recording import RESULT, Dispatch, Kernel, Recording
from gpureduce.runtime._results import Decoder, Layout
from gpureduce.runtime._view import View

_FINITE_RANGE = BinOp._of(WeslText(library_module("histogram/finite_range.wesl")), True, "range")
_TALLIER = mounted("tallier", "histogram/tallier.wesl")
_BIN_BUFFERS = "histogram_edges", "histogram_thresholds", "histogram_rulers"


class Counts(NamedTuple):
    counts: Array
    edges: Array


class CountsAndSums(NamedTuple):
    counts: Array
    edges: Array
    sums: Array


def _decoded(records: Array) -> Counts | CountsAndSums:
    counts, edges = records["counts"].astype(np.int64), records["edges"].copy()
    if "sums" in (records.dtype.names or ()):
        return CountsAndSums(counts, edges, records["sums"].copy())
    return Counts(counts, edges)


@functools.lru_cache(maxsize=16)
def _decoder(bins: int | tuple[float, ...]) -> Decoder:
    """Given edges come back as they were, even if the result's floats cannot hold them."""

    def with_given_edges(records: Array) -> Counts | CountsAndSums:
        counts = _decoded(records)
        given = np.broadcast_to(bins, counts.edges.shape)
        return (
            counts if np.array_equal(counts.edges, given) else counts._replace(edges=given.copy())
        )

    return _decoded if isinstance(bins, int) else with_given_edges


def _sum_words(value: DType) -> int:
    """See histogram/sums.wesl. A float's has room for every exponent, 2³² terms and a sign."""
    if value.kind != "f":
        return 2
    limits = np.finfo(value)
    return ceil_div(limits.maxexp - limits.minexp + limits.nmant + 33, 32)


def histogram(
    device: wgpu.GPUDevice,
    input: Input,
    bins: int | tuple[float, ...],
    range: tuple[float, float] | View | None,
    sums: bool,
) -> Recording:
    """`bins` is their number, or their edges. A `range` on the GPU has the fields min and max."""
    value, count = widened(input.form.element), bins if isinstance(bins, int) else len(bins) - 1
    words, extra = (1 + _sum_words(value), "TALLY_SUMS") if sums else (1, None)
    tally = Tally(device, input, Cells(count, words, extra, value.itemsize), _TALLIER)
    fields: list[Any] = [("counts", "u4", (count,)), ("edges", edge_dtype(value), (count + 1,))]
    record: Any = np.dtype(fields + [("sums", f"{value.kind}8", (count,))] * sums, align=True)
    layout = Layout(record, input.channel_shape, _decoder(bins))
    tally.checked_size("the result", layout.byte_size)

    dispatches: list[Dispatch] = []
    if isinstance(bins, tuple) or isinstance(range, tuple):
        known = _known_bins(bins, range, value)
        rows = known.edges, known.thresholds, known.ruler
        buffers: list[Any] = [tally.constant(row, tally.channels) for row in rows]
    else:
        sizes = record["edges"].itemsize, value.itemsize * count, ruler_dtype(value).itemsize
        buffers = [tally.scratch("the bins", tally.channels * n, k) for k, n in enumerate(sizes)]
    resources = dict(zip(_BIN_BUFFERS, buffers, strict=True))
    spares: tuple[Kernel, ...] = ()
    finds_range = range is None and isinstance(bins, int)
    if finds_range:
        ends = tally.scratch("the range", 2 * value.itemsize * tally.channels)
        found = reduce_all(device, input, _FINITE_RANGE, Request(), ends)
        dispatches, spares, range = found.dispatches, found.spares, found.layout.view(ends)
    if isinstance(range, View):
        job = {"bins": count, **_range_places(range, value, input.channel_shape)}
        own = {"edges_job": job, "range_words": range.buffer, **resources}
        dispatches += tally.then("histogram/edges.wesl", GUESS_LIMITS, own, tally.grid(count + 1))
    dispatches += tally.read(resources)
    places = {
        "length": record.itemsize // 4,
        "edge_length": record["edges"].base.itemsize // 4,
        "sums": 0,
        **{name: record.fields[name][1] // 4 for name in record.names[1:]},
    }
    own = {"record_layout": places, "histogram_result": RESULT, **resources}
    dispatches += tally.then("histogram/finish.wesl", Code(), own, tally.grid(count + 1))
    return Recording(dispatches, layout, spares, rereads=finds_range)


@functools.lru_cache(maxsize=16)
def _known_bins(bins: int | tuple[float, ...], range: Any, value: DType) -> Bins:
    if isinstance(bins, int):
        return even_bins(bins, range[0], range[1], value)
    if range is not None:
        raise ArgumentError("bins gives the edges, so range can have no effect; set it to None")
    return given_bins(np.array(bins), value)


def _range_places(view: View, value: DType, shape: tuple[int, ...]) -> dict[str, int]:
    """Where `edges.wesl` finds the ends. `shape` is that of the channels."""
    if not {"min", "max"} <= set(view.dtype.names or ()) or view.shape not in ((), shape):
        raise ArgumentError(
            "a reducer given as range must give one min and max, or one for each channel of the "
            f"histogram; use ops.minmax. This one gives {view.dtype} with shape {view.shape}"
        )
    low, high = view.field("min"), view.field("max")
    if {low.dtype, high.dtype} != {value}:
        raise ArgumentError(
            f"the reducer given as range finds {low.dtype} values, but the histogram counts "
            f"{value}; give both the same raw, dtype and transform"
        )
    stride = view.strides[0] if view.shape else 0
    return {"min_word": low.offset // 4, "max_word": high.offset // 4, "channel_words": stride // 4}
