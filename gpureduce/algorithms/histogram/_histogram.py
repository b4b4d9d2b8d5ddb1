"""The dispatches of a histogram."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms._keys import with_keys
from gpureduce.algorithms._privatised import FEWER_CELLS, Cells, PrivatisedHistogram, Sums
from gpureduce.algorithms.histogram._bins import (
    GUESS_LIMITS,
    Bins,
    NumPyArray,
    edge_dtype,
    even_bins,
    given_bins,
    ruler_dtype,
)
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import weight_type
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import DTYPES, DType, widened
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._results import Decoder, Layout
from gpureduce.runtime._view import View

FINITE_RANGE = BinOp._of(BuiltIn("finite_range"), True, "range")
_BINNER = mounted("binner", "histogram/binner.wesl")


class Counts(NamedTuple):
    counts: NumPyArray
    edges: NumPyArray


class CountsAndSums(NamedTuple):
    counts: NumPyArray
    edges: NumPyArray
    sums: NumPyArray


def _decoded(records: NumPyArray) -> Counts | CountsAndSums:
    counts, edges = records["counts"], records["edges"].copy()
    counts = counts.astype(np.float64 if counts.dtype.kind == "f" else np.int64)
    if "sums" in (records.dtype.names or ()):
        return CountsAndSums(counts, edges, records["sums"].copy())
    return Counts(counts, edges)


@functools.lru_cache(maxsize=16)
def _decoder(edges: tuple[float, ...] | None) -> Decoder:
    """`edges` replace those of the result, whose floats cannot hold what was asked for."""

    def with_own_edges(records: NumPyArray) -> Counts | CountsAndSums:
        counts = _decoded(records)
        return counts._replace(edges=np.broadcast_to(edges or (), counts.edges.shape).copy())

    return with_own_edges if edges else _decoded


@functools.lru_cache(maxsize=64)
def _code(sums: Sums | None, shares_bins: bool, weighs_values: bool) -> ShaderParts:
    manner = flags(SHARED_BINS=shares_bins, WEIGHTED_VALUES=weighs_values)
    return manner | sums.code if sums else manner


def histogram(
    recording: Recording,
    input: SelectedInput,
    groups: Groups,
    bins: int | tuple[float, ...],
    range: tuple[float, float] | View | None,
    sums: bool,
) -> Result:
    """`bins` is their number, or their edges. A `range` on the GPU has the fields min and max."""
    value, weights = widened(input.signature.element), input.weights
    count = bins if isinstance(bins, int) else len(bins) - 1
    shape = (*groups.shape, *input.channel_shape)
    record = _record_dtype(value, count, weights is not None, sums)
    known = None
    if isinstance(bins, tuple):
        check_no_range(range)
        known = _known_bins(bins, value)
    elif isinstance(range, tuple):
        known = _known_bins(bins, value, *range)
    result = recording.output(
        Layout(record, shape, _decoder(known.shown if known else None)), FEWER_CELLS
    )
    if not groups.count:
        return result
    source = input if groups.is_whole else with_keys(recording, input, groups)
    keys = None if groups.is_whole else groups.count

    # One read of the source can count, and add up one kind of term. Weighted counts are sums of
    # weights, so with `sums` as well they take a read of their own.
    terms: dict[str, Sums | None]
    if weights is None:
        terms = {"sums": Sums(value, are_finite=True)} if sums else {"counts": None}
    else:
        terms = {"counts": Sums(weight_type(weights), are_finite=False)}
        terms |= {"sums": Sums(DTYPES["f64"], are_finite=False)} if sums else {}
    shares_bins = known is not None and keys is not None
    threshold_bytes = value.itemsize if keys is None else 0
    reads = []
    for field, added in terms.items():
        cells = (
            added.cells(count, threshold_bytes)
            if added
            else Cells(count, side_bytes=threshold_bytes)
        )
        code = _code(added, shares_bins, weights is not None and field == "sums")
        reads.append(
            (field, code, PrivatisedHistogram(recording, source, cells, _BINNER | code, keys))
        )
    table = reads[0][2]
    grid = table.grid(count + 1)

    recording.rereads |= len(reads) > 1 or (known is None and range is None)
    if known:
        bin_buffers = _uploaded_bins(table, known, 1 if shares_bins else table.channels)
    else:
        if not isinstance(range, View):
            unweighted = input.beside(without=("weight",)) if weights is not None else input
            range = reduce(recording, unweighted, FINITE_RANGE, groups, Request()).view
        bin_buffers = _room_for_bins(table, count, value)
        job = {"bins": count, **_range_places(range, value, shape, input.channel_shape)}
        resources = {"edges_job": job, "range_words": range.buffer, **bin_buffers}
        table.then("histogram/edges.wesl", GUESS_LIMITS, resources, grid)

    for field, code, each in reads:
        places = _record_places(record, field)
        resources = {"record_layout": places, "histogram_result": result.buffer, **bin_buffers}
        each.read(bin_buffers)
        each.then(
            "histogram/finish.wesl", code | flags(WEIGHTED=weights is not None), resources, grid
        )
    return result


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


def _uploaded_bins(table: PrivatisedHistogram, bins: Bins, repeats: int) -> dict[str, Any]:
    return {
        "histogram_edges": table.constant(bins.edges, repeats),
        "histogram_thresholds": table.constant(bins.thresholds, repeats),
        "histogram_rulers": table.constant(bins.ruler, repeats),
    }


def _room_for_bins(table: PrivatisedHistogram, count: int, value: DType) -> dict[str, Any]:
    """The buffers that `edges.wesl` fills from a range on the GPU."""
    sizes = {
        "histogram_edges": (count + 1) * edge_dtype(value).itemsize,
        "histogram_thresholds": count * value.itemsize,
        "histogram_rulers": ruler_dtype(value).itemsize,
    }
    return {name: table.scratch("the bins", table.channels * size) for name, size in sizes.items()}


@functools.lru_cache(maxsize=16, typed=True)
def _known_bins(bins: int | tuple[float, ...], value: DType, *range: float) -> Bins:
    if isinstance(bins, int):
        # As in NumPy, Python's floats adapt to the values' type, and float64 does not.
        is_float64 = isinstance(range[0], np.float64)
        return even_bins(bins, float(range[0]), float(range[1]), value, is_float64)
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
