"""The dispatches of a histogram."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms._grouping import Grouping
from gpureduce.algorithms.binning._bins import (
    GUESS_LIMITS,
    Array,
    Bins,
    edge_dtype,
    even_bins,
    given_bins,
    ruler_dtype,
)
from gpureduce.algorithms.binning._tally import FEWER_CELLS, Cells, Tally, labelled
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.gpu._code import Code, flags, library_module, mounted
from gpureduce.inputs._selection import Selection
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import WeslText
from gpureduce.ops._elements import DType, value_code, widened
from gpureduce.runtime._recording import RESULT, Recording, check_bindable
from gpureduce.runtime._results import Decoder, Layout
from gpureduce.runtime._view import View

FINITE_RANGE = BinOp._of(WeslText(library_module("histogram/finite_range.wesl")), True, "range")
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
    counts, edges = records["counts"], records["edges"].copy()
    counts = counts.astype(np.float64 if counts.dtype.kind == "f" else np.int64)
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


@functools.lru_cache(maxsize=64)
def _code(term: DType | None, shares_bins: bool, weighs_values: bool) -> Code:
    """`term` is the type of what each bin adds up, if anything."""
    return flags(
        INTEGER_SUMS=term is not None and term.kind != "f",
        WIDE_SUMS=term is not None and term.itemsize == 8,
        SHARED_BINS=shares_bins,
        WEIGHTED_VALUES=weighs_values,
    )


def histogram(
    device: wgpu.GPUDevice,
    input: Selection,
    grouping: Grouping,
    bins: int | tuple[float, ...],
    range: tuple[float, float] | View | None,
    sums: bool,
) -> Recording:
    """`bins` is their number, or their edges. A `range` on the GPU has the fields min and max."""
    value, count = widened(input.form.element), bins if isinstance(bins, int) else len(bins) - 1
    is_weighted, is_known = input.has("weight"), isinstance(bins, tuple) or isinstance(range, tuple)
    source, shape, groups = labelled(device, input, grouping)
    counts = ("counts", "f8" if is_weighted else "u4", (count,))
    fields: list[Any] = [counts, ("edges", edge_dtype(value), (count + 1,))]
    fields += [("sums", "f8" if is_weighted else f"{value.kind}8", (count,))] * sums
    record: Any = np.dtype(fields, align=True)
    layout = Layout(record, shape, _decoder(bins))
    check_bindable(device, layout.byte_size, "the result", FEWER_CELLS)
    if groups == 0:
        return Recording([], layout)

    # Each read of the source fills one field of sums. Weighted counts are such a field.
    real = np.dtype(f"f{value.itemsize}")
    term = real if is_weighted else value if sums else None
    words, extra = (1, None) if term is None else (1 + is_weighted + _sum_words(term), "TALLY_SUMS")
    cells = Cells(count, words, extra, value.itemsize * (groups is None))
    filled = ["counts"] * (is_weighted or not sums) + ["sums"] * sums
    shares_bins = is_known and groups is not None
    codes = [_code(term, shares_bins, is_weighted and field == "sums") for field in filled]
    if is_weighted:
        codes = [code | value_code(value, device, always_real_64=True) for code in codes]
    tallies = [Tally(device, source, cells, _TALLIER | code, groups) for code in codes]
    tally, grid = tallies[0], tallies[0].grid(count + 1)

    if is_known:
        known, repeats = _known_bins(bins, range, value), 1 if shares_bins else tally.channels
        buffers: list[Any] = [
            tally.constant(row, repeats) for row in (known.edges, known.thresholds, known.ruler)
        ]
    else:
        sizes = record["edges"].itemsize, value.itemsize * count, ruler_dtype(value).itemsize
        buffers = [tally.scratch("the bins", tally.channels * n, k) for k, n in enumerate(sizes)]
    resources = dict(zip(_BIN_BUFFERS, buffers, strict=True))
    found = Recording([])
    if range is None and not is_known:
        ends = tally.scratch("the range", 2 * value.itemsize * tally.channels)
        found = reduce(device, input, FINITE_RANGE, grouping, Request(), ends)
        range = found.layout.view(ends)
    dispatches = list(found.dispatches)
    if isinstance(range, View):
        job = {"bins": count, **_range_places(range, value, shape, input.channel_shape)}
        own = {"edges_job": job, "range_words": range.buffer, **resources}
        dispatches += tally.then("histogram/edges.wesl", GUESS_LIMITS, own, grid)
    for field, code, each in zip(filled, codes, tallies, strict=True):
        places = {
            "length": record.itemsize // 4,
            "edge_length": record["edges"].base.itemsize // 4,
            "edges": record.fields["edges"][1] // 4,
            "sums": record.fields[field][1] // 4,
        }
        own = {"record_layout": places, "histogram_result": RESULT, **resources}
        dispatches += each.read(resources)
        dispatches += each.then(
            "histogram/finish.wesl", code | flags(WEIGHTED=is_weighted), own, grid
        )
    return Recording(dispatches, layout, found.spares, bool(found.dispatches) or len(filled) > 1)


@functools.lru_cache(maxsize=16)
def _known_bins(bins: int | tuple[float, ...], range: Any, value: DType) -> Bins:
    if isinstance(bins, int):
        return even_bins(bins, range[0], range[1], value)
    check_no_range(range)
    return given_bins(np.array(bins), value)


def check_no_range(range: Any) -> None:
    if range is not None:
        raise ArgumentError("bins gives the edges, so range can have no effect; set it to None")


def _range_places(view: View, value: DType, *shapes: tuple[int, ...]) -> dict[str, int]:
    """Where `edges.wesl` finds the ends. `shapes` are those of all results, and of the channels."""
    if not {"min", "max"} <= set(view.dtype.names or ()) or view.shape not in ((), *shapes):
        raise ArgumentError(
            "a reducer given as range must give one min and max, or one for each channel or each "
            f"result of the histogram; use ops.minmax. This one gives {view.dtype} with shape "
            f"{view.shape}"
        )
    view = view.reshaped((-1,))
    low, high = view.field("min"), view.field("max")
    if {low.dtype, high.dtype} != {value}:
        raise ArgumentError(
            f"the reducer given as range finds {low.dtype} values, but the histogram counts "
            f"{value}; give both the same raw, dtype and transform"
        )
    words = {"min_word": low.offset, "max_word": high.offset, "channel_words": view.strides[0]}
    return {"ranges": view.size, **{name: bytes // 4 for name, bytes in words.items()}}
