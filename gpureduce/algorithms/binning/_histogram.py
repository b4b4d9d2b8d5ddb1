"""The dispatches of a histogram."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms._grouping import Grouping
from gpureduce.algorithms._tally import FEWER_CELLS, Cells, Sums, Tally, labelled
from gpureduce.algorithms.binning._bins import (
    GUESS_LIMITS,
    Array,
    Bins,
    edge_dtype,
    even_bins,
    given_bins,
    ruler_dtype,
)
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
        if np.array_equal(counts.edges, given):
            return counts
        return counts._replace(edges=given.copy())

    return _decoded if isinstance(bins, int) else with_given_edges


@functools.lru_cache(maxsize=64)
def _code(sums: Sums | None, shares_bins: bool, weighs_values: bool) -> Code:
    manner = flags(SHARED_BINS=shares_bins, WEIGHTED_VALUES=weighs_values)
    return manner | sums.code if sums else manner


def histogram(
    device: wgpu.GPUDevice,
    input: Selection,
    grouping: Grouping,
    bins: int | tuple[float, ...],
    range: tuple[float, float] | View | None,
    sums: bool,
) -> Recording:
    """`bins` is their number, or their edges. A `range` on the GPU has the fields min and max."""
    value, is_weighted = widened(input.form.element), input.has("weight")
    count = bins if isinstance(bins, int) else len(bins) - 1
    source, shape, groups = labelled(device, input, grouping)
    record = _record_dtype(value, count, is_weighted, sums)
    layout = Layout(record, shape, _decoder(bins))
    check_bindable(device, layout.byte_size, "the result", FEWER_CELLS)
    if groups == 0:
        return Recording([], layout)

    # One read of the source can count, and add up one kind of term. Weighted counts are sums of
    # weights, so with `sums` as well they take a read of their own.
    added: Sums | None
    if is_weighted:
        added = Sums(np.dtype(f"f{value.itemsize}"), are_finite=False)
        fields = ["counts", "sums"] if sums else ["counts"]
    else:
        added = Sums(value, are_finite=True) if sums else None
        fields = ["sums"] if sums else ["counts"]
    is_known = isinstance(bins, tuple) or isinstance(range, tuple)
    shares_bins = is_known and groups is not None
    threshold_bytes = value.itemsize if groups is None else 0
    cells = (
        added.cells(count, threshold_bytes) if added else Cells(count, side_bytes=threshold_bytes)
    )
    codes = [_code(added, shares_bins, is_weighted and field == "sums") for field in fields]
    if is_weighted:
        codes = [code | value_code(value, device, always_real_64=True) for code in codes]
    tallies = [Tally(device, source, cells, _TALLIER | code, groups) for code in codes]
    tally, grid = tallies[0], tallies[0].grid(count + 1)

    if is_known:
        known = _known_bins(bins, range, value)
        bin_buffers = _uploaded_bins(tally, known, 1 if shares_bins else tally.channels)
    else:
        bin_buffers = _room_for_bins(tally, count, value)
    finding_range = Recording([])
    if range is None and not is_known:
        ends = tally.scratch("the range", 2 * value.itemsize * tally.channels)
        finding_range = reduce(device, input, FINITE_RANGE, grouping, Request(), ends)
        range = finding_range.layout.view(ends)
    dispatches = list(finding_range.dispatches)
    if isinstance(range, View):
        job = {"bins": count, **_range_places(range, value, shape, input.channel_shape)}
        resources = {"edges_job": job, "range_words": range.buffer, **bin_buffers}
        dispatches += tally.then("histogram/edges.wesl", GUESS_LIMITS, resources, grid)

    for field, code, each in zip(fields, codes, tallies, strict=True):
        places = _record_places(record, field)
        resources = {"record_layout": places, "histogram_result": RESULT, **bin_buffers}
        finishing = code | flags(WEIGHTED=is_weighted)
        dispatches += each.read(bin_buffers)
        dispatches += each.then("histogram/finish.wesl", finishing, resources, grid)
    rereads = bool(finding_range.dispatches) or len(fields) > 1
    return Recording(dispatches, layout, finding_range.spares, rereads)


def _record_dtype(value: DType, count: int, is_weighted: bool, sums: bool) -> DType:
    """The result for one channel of one group."""
    fields: list[Any] = [
        ("counts", "f8" if is_weighted else "u4", (count,)),
        ("edges", edge_dtype(value), (count + 1,)),
    ]
    if sums:
        fields.append(("sums", "f8" if is_weighted else f"{value.kind}8", (count,)))
    return np.dtype(fields, align=True)


def _record_places(record: Any, summed_field: str) -> dict[str, int]:
    """Where `finish.wesl` writes in a record, in words."""
    return {
        "length": record.itemsize // 4,
        "edge_length": record["edges"].base.itemsize // 4,
        "edges": record.fields["edges"][1] // 4,
        "sums": record.fields[summed_field][1] // 4,
    }


def _uploaded_bins(tally: Tally, bins: Bins, repeats: int) -> dict[str, Any]:
    return {
        "histogram_edges": tally.constant(bins.edges, repeats),
        "histogram_thresholds": tally.constant(bins.thresholds, repeats),
        "histogram_rulers": tally.constant(bins.ruler, repeats),
    }


def _room_for_bins(tally: Tally, count: int, value: DType) -> dict[str, Any]:
    """The buffers that `edges.wesl` fills from a range on the GPU."""
    sizes = {
        "histogram_edges": (count + 1) * edge_dtype(value).itemsize,
        "histogram_thresholds": count * value.itemsize,
        "histogram_rulers": ruler_dtype(value).itemsize,
    }
    return {
        name: tally.scratch("the bins", tally.channels * size, number)
        for number, (name, size) in enumerate(sizes.items())
    }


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
