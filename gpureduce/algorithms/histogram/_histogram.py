"""The dispatches of a histogram."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from gpureduce._typing import DType
from gpureduce.algorithms._privatised import FEWER_CELLS, Cells, PrivatisedHistogram, Sums
from gpureduce.algorithms._ranges_to_keys import with_keys
from gpureduce.algorithms.histogram._bins import edge_dtype
from gpureduce.algorithms.histogram._records import (
    BinRange,
    bin_count,
    bins_on_host,
    check_ranges,
    finite_range,
    record_bytes,
    ruler_code,
    write_records,
)
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import weight_type
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.results import Counts, CountsAndSums
from gpureduce.runtime._proxies import ConstantBuffer, Proxy
from gpureduce.runtime._recording import Recording, Result, check_bindable
from gpureduce.runtime._results import Layout
from gpureduce.runtime._view import View

_BINNER = mounted("binner", "histogram/binner.wesl")


def _decoded(records: NDArray[Any], exact_edges: NDArray[Any] | None) -> Counts | CountsAndSums:
    """`exact_edges` replace the edges from the GPU, where those had to be rounded."""
    counts, edges = records["counts"], records["edges"]
    edges = (edges if exact_edges is None else np.broadcast_to(exact_edges, edges.shape)).copy()
    counts = counts.astype(np.float64 if counts.dtype.kind == "f" else np.int64)
    if "sums" in (records.dtype.names or ()):
        return CountsAndSums(counts, edges, records["sums"].copy())
    return Counts(counts, edges)


def histogram_layout(
    value: DType, bins: int | tuple[float, ...], range: BinRange, is_weighted: bool, sums: bool
) -> Layout:
    """The layout of the result for one channel of one group."""
    known = bins_on_host(bins, range, value)
    record = _record_dtype(value, bin_count(bins), is_weighted, sums)
    return Layout(record, (), lambda records: _decoded(records, known.shown if known else None))


def histogram(
    recording: Recording,
    input: SelectedInput,
    groups: Groups,
    bins: int | tuple[float, ...],
    range: BinRange,
    sums: bool,
) -> Result:
    """`bins` is the number of bins, or a tuple of their edges."""
    value, weights = widened(input.signature.element), input.weights
    count = bin_count(bins)
    shape = (*groups.shape, *input.channel_shape)
    layout = histogram_layout(value, bins, range, weights is not None, sums).shaped(shape)
    record, known = layout.dtype, bins_on_host(bins, range, value)
    result = recording.output(layout, FEWER_CELLS)
    if not groups.count:
        return result
    source, keys = with_keys(recording, input, groups), groups.key_count

    # One read of the source can count, and add up one kind of term. Weighted counts are sums of
    # weights, so with `sums` as well they take a read of their own.
    terms: dict[str, Sums | None]
    if weights is None:
        # Only a bin with an infinite edge can hold an infinity.
        are_finite = value.kind != "f" or not known or bool(np.isfinite(known.edges).all())
        terms = {"sums": Sums(value, are_finite)} if sums else {"counts": None}
    else:
        terms = {"counts": Sums(weight_type(weights), are_finite=False)}
        terms |= {"sums": Sums(DTYPES["f64"], are_finite=False)} if sums else {}
    shares_bins = known is not None and keys is not None
    side_bytes = value.itemsize if keys is None else 0
    reads = []
    for field, added in terms.items():
        cells = attrs.evolve(added.cells(count) if added else Cells(count), side_bytes=side_bytes)
        code = ruler_code(value) | (added.code if added else ShaderParts())
        code |= flags(
            SHARED_BINS=shares_bins, WEIGHTED_VALUES=weights is not None and field == "sums"
        )
        table = PrivatisedHistogram(recording, source, cells, _BINNER | code, keys)
        reads.append((field, code, table))
    grid = table.grid(count + 1)

    recording.rereads |= len(reads) > 1
    records: Proxy
    if known:
        repeats = 1 if shares_bins else table.channels
        check_bindable(recording.device, len(known.record) * repeats, "the bins", FEWER_CELLS)
        records = ConstantBuffer(known.record * repeats)
    else:
        assert not isinstance(range, tuple)
        if isinstance(range, View):
            range = _ranges_for(recording, input, groups, range)
        records = table.scratch("the bins", table.channels * record_bytes(count, value))
        ends = range or finite_range(recording, input, groups)
        write_records(recording, records, count, value, ends, table.channels)
    bin_buffers = {"ruler.records": records}

    for field, code, each in reads:
        places = _record_places(record, field)
        resources = {"record_layout": places, "histogram_result": result.buffer, **bin_buffers}
        each.count(bin_buffers)
        # Letting the last workgroup of the count finish instead is no quicker.
        each.drain(
            "histogram/finish.wesl", code | flags(WEIGHTED=weights is not None), resources, grid
        )
    return result


def _ranges_for(recording: Recording, input: SelectedInput, groups: Groups, given: View) -> View:
    """Checks the ranges that a work gives, and takes those of the input's own channels."""
    channels = (input.whole_numbers,) if input.channel_shape else ()
    check_ranges(given, (*groups.shape, *channels), channels)
    if not (given.shape and input.has("slice")):
        return given
    part = given.take((..., (input.own_numbers.start, input.own_numbers.stop)))
    together = recording.array(part.dtype, part.shape, "the ranges", FEWER_CELLS)
    recording.copy(part, together)
    return together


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
        "edges": record.fields["edges"][1] // 4,
        "sums": record.fields[summed_field][1] // 4,
    }
