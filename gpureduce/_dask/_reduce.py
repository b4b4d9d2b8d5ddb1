"""Reductions: each chunk is folded into states, and the operator merges those in a tree."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import attrs
import numpy as np
from dask.task_spec import TaskRef

from gpureduce._axes import Axes
from gpureduce._boxes import Box, box_start
from gpureduce._dask._graph import Graph
from gpureduce._dask._source import Reader, Source
from gpureduce.algorithms._lines import Indexing
from gpureduce.api._reduce_host import Bytes, ReduceHost
from gpureduce.inputs._side_inputs import count_groups
from gpureduce.ops._binop import BinOp

# The number of groups, the task that finds it, or None if there are no labels.
Groups = int | TaskRef | None


def add_group_count(graph: Graph, source: Source, groups: int | None) -> Groups:
    """Unless the number of groups is given, finding it takes a pass over the labels."""
    if groups is not None or "by" not in source.arrays:
        return groups
    labels = graph.read(Source({"source": source.arrays["by"]}, {}))
    counts = [graph.add(count_groups, chunks) for _, chunks in labels]
    return graph.merged(counts, lambda parts, _: graph.add(max, parts))


def add_reduction(
    graph: Graph, source: Source, op: BinOp, axes: Axes, keepdims: bool, groups: Groups
) -> TaskRef:
    # The kernel for labels takes a chunk's indices to be consecutive, which matters to argmax.
    if not op.commutative or (groups is not None and op._definition.traits.reads_index):
        source = source.in_order(axes)
    job = graph.shared(_Job(source.reader, op, axes, keepdims))
    lines = defaultdict(list)
    for place, chunks in graph.read(source, after=groups):
        lines[axes.kept(place.numbers)].append((place.box, chunks))
    results = [
        graph.merged(
            [graph.add(_fold, job, box, chunks, groups, len(line) == 1) for box, chunks in line],
            lambda states, is_root: graph.add(_merge, job, states, is_root),
        )
        for line in lines.values()
    ]
    boxes = tuple(axes.kept(line[0][0]) for line in lines.values())
    return graph.add(_assemble, job, boxes, results, groups)


# What follows runs on the workers.


@attrs.frozen
class _Job:
    reader: Reader
    op: BinOp
    axes: Axes
    keepdims: bool

    def merger(self) -> ReduceHost:
        return ReduceHost(op=self.op, **self.reader.empty_arguments())


def _fold(job: _Job, box: Box, chunks: list[Any], groups: int | None, finishes: bool) -> Bytes:
    steps, arguments = job.axes.index_steps, job.reader.arguments(box, chunks)
    if groups is not None:
        with ReduceHost(op=job.op, groups=groups, **arguments) as reducer:
            return reducer.fold_groups(box_start(box, steps), finishes=finishes)
    with ReduceHost(op=job.op, axis=job.axes.reduced(range(len(box))), **arguments) as reducer:
        return reducer.fold(Indexing(box_start(box, steps), steps), finishes=finishes)


def _merge(job: _Job, states: list[Bytes], finishes: bool) -> Bytes:
    with job.merger() as reducer:
        return reducer.merge(states, finishes=finishes)


def _assemble(job: _Job, boxes: tuple[Box, ...], results: list[Bytes], groups: int | None) -> Any:
    axes = job.axes
    with job.merger() as reducer:
        if groups is not None:
            return reducer.decode(results[0], (groups,))
        whole = np.empty((*axes.kept(axes.shape), results[0].shape[-1]), np.uint8)
        for box, part in zip(boxes, results, strict=True):
            whole[box] = part
        return reducer.decode(whole, axes.result_shape(job.keepdims))
