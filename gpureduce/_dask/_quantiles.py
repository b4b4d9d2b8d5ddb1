"""Exact quantiles, by a radix selection over all chunks.

A *target* is an element that is wanted by its rank. In each pass the chunks count the next digit of
the keys that start as some target's does. The sum of those counts gives each target one more digit.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs
import numpy as np
from dask.task_spec import TaskRef

from gpureduce._boxes import Box, Shape
from gpureduce._dask._graph import Graph
from gpureduce._dask._source import Reader, Source
from gpureduce._errors import ArgumentError
from gpureduce._reactive import reactive
from gpureduce.algorithms.quantiles._digits import KEY_BITS, Keys, count_digits, elements_of
from gpureduce.algorithms.quantiles._ranks import Fractions, Method
from gpureduce.api._reducer import Reducer
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._element_function import element_function
from gpureduce.ops._elements import DType, widened
from gpureduce.ops._expressions import PythonExpression
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result

NumPyArray = np.ndarray[Any, Any]

# Each pass computes the array again, so digits are as long as a table of 4 MiB allows.
_LONG_DIGIT, _SHORT_DIGIT, _MOST_TARGETS_FOR_LONG = 16, 8, 16


def add_quantiles(graph: Graph, source: Source, q: Fractions, method: Method) -> TaskRef:
    targets = len(q.distinct) * (1 + method.blends)
    passes = _most_bits(source) // (
        _LONG_DIGIT if targets <= _MOST_TARGETS_FOR_LONG else _SHORT_DIGIT
    )
    job = graph.shared(_Job(source.reader, q, method, passes))
    known = None
    for _ in range(passes):
        counts = [
            graph.add(_count, job, known, place.box, chunks)
            for place, chunks in graph.read(source, after=known)
        ]
        total = graph.merged(counts, lambda parts, _: graph.add(_add, parts))
        known = graph.add(_choose, job, known, total)
    return graph.add(_finish, job, known)


def _most_bits(source: Source) -> int:
    """The width of a transformed element. Only a device could tell that of a WGSL expression."""
    dtype, transform = source.reader.dtypes["source"], source.choices["transform"]
    if isinstance(transform, PythonExpression):
        dtype = element_function(transform.captured, (dtype,), "numbers", frozenset()).result
    elif transform is not None:
        return KEY_BITS
    return 8 * widened(dtype).itemsize


# What follows runs on the workers.


@attrs.frozen
class _Job:
    reader: Reader
    q: Fractions
    method: Method
    passes: int

    def digit_bits(self, dtype: DType) -> int:
        return 8 * dtype.itemsize // self.passes


class _Counts(NamedTuple):
    """The cells of a table that are not zero. A small chunk has few."""

    dtype: DType
    shape: Shape
    cells: NumPyArray
    counts: NumPyArray


class _Known(NamedTuple):
    """Its arrays have a row for each channel, and the first three a column for each target."""

    # For each target: the first `bits` of its key, its rank among the keys that start so, and how
    # many those are.
    prefixes: Keys
    ranks: NumPyArray
    peers: NumPyArray
    # For each distinct q, the weight of the upper neighbour.
    weights: NumPyArray
    # False if nothing was selected, or a NaN was.
    is_valid: NumPyArray
    bits: int
    dtype: DType
    channel_shape: Shape


@reactive
class _Digits(Reducer):
    job: _Job = attrs.field(kw_only=True)
    known: _Known | None = attrs.field(kw_only=True)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        dtype, known = widened(input.signature.element), self.known
        prefixes = np.sort(known.prefixes) if known else np.zeros(1, np.uint64)
        prefix_bits = known.bits if known else 0
        result = count_digits(recording, input, prefixes, prefix_bits, self.job.digit_bits(dtype))

        def sparse(table: NumPyArray) -> _Counts:
            cells = np.flatnonzero(table)
            return _Counts(dtype, table.shape, cells, table.flat[cells].astype(np.int64))

        return result.decoded_by(lambda _: sparse)


def _count(job: _Job, known: _Known | None, box: Box, chunks: list[Any]) -> Any:
    with _Digits(job=job, known=known, **job.reader.arguments(box, chunks)) as digits:
        return digits.reduce_sync()


def _add(parts: list[_Counts]) -> _Counts:
    cells, places = np.unique(np.concatenate([part.cells for part in parts]), return_inverse=True)
    counts = np.zeros(len(cells), np.int64)
    np.add.at(counts, places, np.concatenate([part.counts for part in parts]))
    return parts[0]._replace(cells=cells, counts=counts)


def _choose(job: _Job, known: _Known | None, total: _Counts) -> _Known:
    table = np.zeros(total.shape, np.int64)
    table.flat[total.cells] = total.counts
    table = table.reshape(-1, total.shape[-1])
    digit_bits = job.digit_bits(total.dtype)
    rows = table[:, :-1].reshape(len(table), -1, 1 << digit_bits)
    is_first = known is None
    if known is None:
        numbers = rows.sum(axis=2)
        ranks, weights = _ranks(job.method, job.q, numbers)
        is_valid = (numbers > 0) & (table[:, -1:] == 0)
        zeros, peers = np.zeros(ranks.shape, np.uint64), np.broadcast_to(numbers, ranks.shape)
        known = _Known(zeros, ranks, peers, weights, is_valid, 0, total.dtype, total.shape[:-1])
    prefixes, ranks, peers = known.prefixes.copy(), known.ranks.copy(), known.peers.copy()
    bits = known.bits + digit_bits
    for channel in np.flatnonzero(known.is_valid):
        own = known.prefixes[channel]
        places = np.searchsorted(own[:1] if is_first else np.sort(own), own, "right") - 1
        counts = rows[channel, places]
        ends, targets = counts.cumsum(axis=1), np.arange(len(own))
        if (ends[:, -1] != peers[channel]).any():
            raise ArgumentError(
                "the array gave other values when it was computed again, and quantiles read it "
                "several times; persist() it, or seed its random numbers"
            )
        digits = (ends <= ranks[channel, :, None]).sum(axis=1)
        peers[channel] = counts[targets, digits]
        ranks[channel] -= ends[targets, digits] - peers[channel]
        prefixes[channel] |= digits.astype(np.uint64) << KEY_BITS - bits
    return known._replace(prefixes=prefixes, ranks=ranks, peers=peers, bits=bits)


def _ranks(method: Method, q: Fractions, counts: NumPyArray) -> tuple[NumPyArray, NumPyArray]:
    """As `ranks_of` in kernels/quantiles/ranks.wesl. The lower neighbours come first."""
    fractions, added = method.table(q).T
    first = int(method.alpha is not None)
    last = np.maximum(counts, 1) - 1
    rest, floor = np.modf((last + first) * fractions + added)
    rounds_up = {
        "up": rest > 0,
        "averaged": rest > 0,
        "nearest": (rest > 0.5) | ((rest == 0.5) & (floor % 2 == 1)),
    }.get(method.rule, False)
    weights: Any = {"midpoint": (rest > 0) / 2, "averaged": (rest == 0) / 2}.get(method.rule, rest)
    chosen = floor.astype(np.int64) + rounds_up - first
    sides = [chosen, chosen + 1] if method.blends else [chosen]
    return np.concatenate(sides, axis=1).clip(0, last), weights


def _finish(job: _Job, known: _Known) -> Any:
    values = elements_of(known.prefixes, known.dtype)
    if job.method.blends:
        low, high = np.split(values, 2, axis=1)
        values = _blend(low, high, known.weights)
    values = np.where(known.is_valid, values, np.nan if values.dtype.kind == "f" else 0)
    return values.T[list(job.q.places)].reshape((*job.q.shape, *known.channel_shape))[()]


def _blend(low: NumPyArray, high: NumPyArray, weights: NumPyArray) -> NumPyArray:
    """NumPy's formula, which starts from the nearer element. An infinity needs weight to count."""
    dtype = low.dtype if low.dtype.kind == "f" else np.dtype(np.float64)
    with np.errstate(all="ignore"):
        low, high = low.astype(np.float64), high.astype(np.float64)
        # Only a gap wider than the greatest float64 is halved, and that loses no bit.
        scale = np.where(np.isfinite(high - low), 1, 2)
        near = np.where(weights < 0.5, low, high) / scale
        between = (near + (high / scale - low / scale) * (weights - (weights >= 0.5))) * scale
        beyond = np.where(weights == 0, low, low + high)
        return np.where(np.isfinite(low) & np.isfinite(high), between, beyond).astype(dtype)
