"""Reductions: each chunk is folded into states, and the operator merges those in a tree."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from dask.task_spec import Task, TaskRef

from gpureduce._boxes import Box, box_start
from gpureduce._dask._graph import Graph
from gpureduce._dask._grouping import ChunkGrouping
from gpureduce._dask._reader import Operand, Reader, Survey, TaskChunks
from gpureduce._dask._source import ChunkedSource
from gpureduce._errors import ArgumentError
from gpureduce._typing import Bytes, NumPyArray
from gpureduce.algorithms._lines import Indexing
from gpureduce.algorithms._privatised import MAX_ELEMENTS
from gpureduce.api._reduce_host import ReduceHost
from gpureduce.ops._binop import BinOp

# So few labels take no time to sort on the host.
_FEW_LABELS = 1 << 14


def arranged_for(op: BinOp, source: ChunkedSource, grouping: ChunkGrouping) -> ChunkedSource:
    """The source in chunks that the operator can merge, which may have to follow each other."""
    axes = grouping.axes
    # With keys, indices past 32 bits must be consecutive within a chunk.
    has_long_indices = op._definition.traits.reads_index and axes.line_length > MAX_ELEMENTS
    if grouping.groups and has_long_indices and not all(axes.is_reduced):
        raise ArgumentError("with groups, the reduced axes can have at most 2³² elements")
    in_order = not op.commutative or (grouping.groups and has_long_indices)
    return source.in_order(axes) if in_order else source


def add_reduction(
    graph: Graph,
    source: ChunkedSource,
    grouping: ChunkGrouping,
    op: BinOp,
    survey: Survey | TaskRef,
) -> list[TaskRef]:
    key, *others = source.reader.keys or [None]
    has_few_labels = (
        isinstance(key, Operand)
        and not others
        and math.prod(map(max, source.cut[key.number].chunks)) <= _FEW_LABELS
    )
    job = graph.shared(_Job(source.reader, grouping, op, has_few_labels))

    def merge(box: Box, parts: list[TaskRef], is_root: bool) -> TaskRef:
        return (
            graph.add(_finish, job, survey, box, parts)
            if is_root
            else graph.add(_merge, job, parts)
        )

    def add_line(box: Box, blocks: list[Task]) -> TaskRef:
        if len(blocks) == 1:
            return graph.add(_reduce, job, survey, blocks[0])
        states = [graph.add(_fold, job, survey, block) for block in blocks]
        return graph.merged(states, functools.partial(merge, box), source.merge_width)

    return [add_line(*line) for line in graph.read(source, grouping.axes, after=survey)]


# What follows runs on the workers.


@attrs.frozen
class _Job:
    reader: Reader
    grouping: ChunkGrouping
    op: BinOp
    # Whether a chunk leaves states only for the labels that it has, such as a few of twelve months.
    has_few_labels: bool


class _States(NamedTuple):
    states: Bytes
    # The labels that have a state, in rising order. One more state follows, which is empty.
    # None means that every label has a state.
    labels: NumPyArray | None = None

    def of_all(self, groups: int) -> Bytes:
        if self.labels is None:
            return self.states
        places = np.full(groups, len(self.labels))
        places[self.labels] = np.arange(len(self.labels))
        return self.states.take(places, -2)


def _folded(job: _Job, survey: Survey, block: TaskChunks, finishes: bool, **labels: Any) -> Bytes:
    axes = job.grouping.axes
    indexing = Indexing(box_start(block.box, axes.index_steps), axes.index_steps)
    properties = job.grouping.properties | labels
    with job.reader.open(ReduceHost, block, survey, op=job.op, **properties) as work:
        return (work.fold_groups if survey.groups else work.fold)(indexing, finishes=finishes)


def _fold(job: _Job, survey: Survey, block: TaskChunks) -> _States:
    if not job.has_few_labels:
        return _States(_folded(job, survey, block, finishes=False))
    (given,) = job.reader.arguments(block, survey)["by"]
    labels = np.ma.filled(given.astype(np.int64), -1)
    is_valid = (labels >= 0) & (labels < survey.groups[0])
    present = np.unique(labels[is_valid])
    places = np.where(is_valid, present.searchsorted(labels), -1)
    return _States(_folded(job, survey, block, False, by=places, groups=len(present) + 1), present)


def _merged(work: ReduceHost, parts: list[_States], finishes: bool) -> _States:
    if parts[0].labels is None:
        return _States(work.merge([part.states for part in parts], finishes=finishes))
    labels, counts = np.unique(np.concatenate([part.labels for part in parts]), return_counts=True)
    # A label's k-th state goes into the k-th layer, so parts with different labels share a layer.
    # `places` says where each layer finds its states among those of all parts. The last is empty.
    places = np.full((counts.max(initial=1), len(labels) + 1), -1)
    depths, start = np.zeros(len(labels), int), 0
    for part in parts:
        own = labels.searchsorted(part.labels)  # type: ignore[arg-type]
        places[depths[own], own] = start + np.arange(len(own))
        depths[own] += 1
        start += len(own) + 1
    states = np.concatenate([part.states for part in parts], -2)
    layers = [states.take(layer, -2) for layer in places]
    is_merged = len(layers) == 1 and not finishes
    return _States(layers[0] if is_merged else work.merge(layers, finishes=finishes), labels)


def _merge(job: _Job, parts: list[_States]) -> _States:
    with job.reader.open_empty(ReduceHost, op=job.op) as work:
        return _merged(work, parts, finishes=False)


def _finish(job: _Job, survey: Survey, box: Box, parts: list[_States]) -> Any:
    with job.reader.open_empty(ReduceHost, op=job.op) as work:
        results = _merged(work, parts, finishes=True).of_all(math.prod(survey.groups))
        return work.decode(results, job.grouping.result_shape(box, survey))


def _reduce(job: _Job, survey: Survey, block: TaskChunks) -> Any:
    results = _folded(job, survey, block, finishes=True)
    with job.reader.open_empty(ReduceHost, op=job.op) as work:
        return work.decode(results, job.grouping.result_shape(block.box, survey))
