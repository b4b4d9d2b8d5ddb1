"""Reductions of Dask arrays. Each worker uses its own device, and the client needs none."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axes, axis_numbers
from gpureduce._boxes import (
    Box,
    Shape,
    box_shape,
    box_start,
    run_shape,
)
from gpureduce._checks import boolean
from gpureduce._errors import ArgumentTypeError
from gpureduce._extras import require_extra
from gpureduce.algorithms._lines import Indexing
from gpureduce.inputs._host import (
    check_chunk,
    check_chunk_sizes,
    dask_array_in,
    host_array,
    native_dtype,
)
from gpureduce.ops._binop import BinOp
from gpureduce.ops._elements import DType
from gpureduce.ops._expressions import expression_of
from gpureduce.reducers._properties import check_operator, check_skip
from gpureduce.reducers._reduce_host import MERGE_WIDTH, Bytes, ReduceHost

require_extra("dask", "gpureduce.dask", "dask")

import dask.array  # noqa: E402
from dask.delayed import Delayed, delayed  # noqa: E402

__all__ = ["reduce"]


def reduce(
    array: dask.array.Array,
    op: BinOp,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    skip: str | None = None,
    where: Callable[[Any], Any] | str | None = None,
    transform: Callable[[Any], Any] | str | None = None,
) -> Delayed:
    """A lazy result, whose `compute()` gives what `gpureduce.reduce` would for the whole array."""
    array = _checked_array(array)
    axes = Axes.of(array.shape, None if axis is None else axis_numbers(axis, "axis"))
    # Python functions are captured here, since a worker cannot read their source.
    selection = {
        "skip": None if skip is None else check_skip(skip, "skip"),
        "where": None if where is None else expression_of(where, "where"),
        "transform": None if transform is None else expression_of(transform, "transform"),
    }
    result_shape = axes.result_shape(boolean(keepdims, "keepdims"))
    described = _Job(check_operator(op), selection, native_dtype(array.dtype), axes, result_shape)
    job = delayed(described, traverse=False)

    array = array if op.commutative else _with_consecutive_chunks(array, axes)
    chunks, cuts = array.to_delayed(), [list(enumerate(_slices(each))) for each in array.chunks]
    results = []
    for kept in itertools.product(*axes.kept(cuts)):
        places = [axes.joined(kept, reduced) for reduced in itertools.product(*axes.reduced(cuts))]
        states = [
            delayed(_fold)(job, chunks[_numbers(place)], _box(place), len(places) == 1)
            for place in places
        ]
        results.append((_box(kept), _merged(job, states)))
    result: Delayed = delayed(_assemble)(job, results)
    return result


def _checked_array(given: Any) -> Any:
    if (array := dask_array_in(given)) is None:
        raise ArgumentTypeError(
            f"array must be a Dask array, not {type(given).__name__}; gr.reduce takes other arrays"
        )
    check_chunk_sizes(array)
    return array


def _with_consecutive_chunks(array: Any, axes: Axes) -> Any:
    """Rechunks, unless each chunk's part of a line follows the last in row-major order."""
    shape, extents = axes.reduced(array.shape), axes.reduced(array.chunksize)
    consecutive = run_shape(shape, math.prod(extents))
    if consecutive == extents or not array.size:
        return array
    return array.rechunk(dict(zip(axes.reduced(range(array.ndim)), consecutive, strict=True)))


def _slices(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(lengths)])]


def _numbers(place: Sequence[tuple[int, slice]]) -> tuple[int, ...]:
    return tuple(number for number, _ in place)


def _box(place: Sequence[tuple[int, slice]]) -> Box:
    return tuple(part for _, part in place)


def _merged(job: Delayed, states: list[Delayed]) -> Delayed:
    while len(states) > 1:
        finishes = len(states) <= MERGE_WIDTH
        states = [
            delayed(_merge)(job, states[start : start + MERGE_WIDTH], finishes)
            for start in range(0, len(states), MERGE_WIDTH)
        ]
    return states[0]


# What follows runs on the workers.


@attrs.frozen
class _Job:
    op: BinOp
    selection: dict[str, Any]
    dtype: DType
    axes: Axes
    result_shape: Shape

    def reducer(self, chunk: Any = None) -> ReduceHost:
        """With no chunk, it can still merge and decode."""
        empty = np.empty((0,) * len(self.axes.shape), self.dtype)
        source = host_array(empty if chunk is None else chunk)
        axis = self.axes.reduced(range(len(self.axes.shape)))
        return ReduceHost(source, self.op, axis=axis, **self.selection)


def _fold(job: _Job, chunk: Any, box: Box, finishes: bool) -> Bytes:
    chunk = np.asanyarray(chunk)
    check_chunk(chunk, box_shape(box), job.dtype)
    steps = job.axes.index_steps
    with job.reducer(chunk) as reducer:
        indexing = Indexing(box_start(box, steps), steps)
        return reducer.fold(indexing, finishes=finishes)


def _merge(job: _Job, states: list[Bytes], finishes: bool) -> Bytes:
    with job.reducer() as reducer:
        return reducer.merge(states, finishes=finishes)


def _assemble(job: _Job, results: list[tuple[Box, Bytes]]) -> Any:
    whole = np.empty((*job.axes.kept(job.axes.shape), results[0][1].shape[-1]), np.uint8)
    for box, part in results:
        whole[box] = part
    with job.reducer() as reducer:
        return reducer.decode(whole, job.result_shape)
