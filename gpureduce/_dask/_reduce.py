"""Reductions: each chunk is folded into states, and the operator merges those in a tree."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from dask.task_spec import TaskRef

from gpureduce._boxes import Box, box_start
from gpureduce._dask._graph import Graph
from gpureduce._dask._grouping import Grouping
from gpureduce._dask._reader import Block, Operand, Reader, Survey
from gpureduce._dask._source import Source
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._lines import Indexing
from gpureduce.algorithms._privatised import MAX_ELEMENTS
from gpureduce.api._reduce_host import Bytes, ReduceHost
from gpureduce.ops._binop import BinOp

NumPyArray = np.ndarray[Any, Any]

# So few labels take no time to sort on the host.
_FEW_LABELS = 1 << 14


def arranged_for(op: BinOp, source: Source, grouping: Grouping) -> Source:
    """In chunks that the operator can merge."""
    axes = grouping.axes
    # With keys, indices past 32 bits must be consecutive within a chunk.
    has_long_indices = op._definition.traits.reads_index and axes.line_length > MAX_ELEMENTS
    if grouping.groups and has_long_indices and not all(axes.is_reduced):
        raise ArgumentError("with groups, the reduced axes can have at most 2³² elements")
    in_order = not op.commutative or (grouping.groups and has_long_indices)
    return source.in_order(axes) if in_order else source


def add_reduction(
    graph: Graph, source: Source, grouping: Grouping, op: BinOp, survey: Survey | TaskRef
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

    return [
        graph.merged(
            [graph.add(_fold, job, survey, each) for each in blocks], functools.partial(merge, box)
        )
        if len(blocks) > 1
        else graph.add(_reduce, job, survey, blocks[0])
        for box, blocks in graph.read(source, grouping.axes, after=survey)
    ]


# What follows runs on the workers.


@attrs.frozen
class _Job:
    reader: Reader
    grouping: Grouping
    op: BinOp
    # Whether a chunk leaves states only for the labels that it has, such as a few of twelve months.
    has_few_labels: bool


class _States(NamedTuple):
    states: Bytes
    # The rising labels of the last axis of states. An empty state follows. None stands for all.
    labels: NumPyArray | None = None

    def of_labels(self, wanted: NumPyArray) -> Bytes:
        assert self.labels is not None
        places = self.labels.searchsorted(wanted)
        places[np.append(self.labels, -1)[places] != wanted] = len(self.labels)
        return self.states.take(places, -2)


def _folded(job: _Job, survey: Survey, block: Block, finishes: bool, **labels: Any) -> Bytes:
    axes = job.grouping.axes
    indexing = Indexing(box_start(block.box, axes.index_steps), axes.index_steps)
    properties = job.grouping.properties | labels
    with job.reader.open(ReduceHost, block, survey, op=job.op, **properties) as work:
        return (work.fold_groups if survey.groups else work.fold)(indexing, finishes=finishes)


def _fold(job: _Job, survey: Survey, block: Block) -> _States:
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
    labels = np.unique(np.concatenate([part.labels for part in parts]))
    states = [part.of_labels(np.append(labels, -2)) for part in parts]
    return _States(work.merge(states, finishes=finishes), labels)


def _merge(job: _Job, parts: list[_States]) -> _States:
    with job.reader.open_empty(ReduceHost, op=job.op) as work:
        return _merged(work, parts, finishes=False)


def _finish(job: _Job, survey: Survey, box: Box, parts: list[_States]) -> Any:
    with job.reader.open_empty(ReduceHost, op=job.op) as work:
        merged = _merged(work, parts, finishes=True)
        results = (
            merged.of_labels(np.arange(*survey.groups)) if job.has_few_labels else merged.states
        )
        return work.decode(results, job.grouping.result_shape(box, survey))


def _reduce(job: _Job, survey: Survey, block: Block) -> Any:
    results = _folded(job, survey, block, finishes=True)
    with job.reader.open_empty(ReduceHost, op=job.op) as work:
        return work.decode(results, job.grouping.result_shape(block.box, survey))
