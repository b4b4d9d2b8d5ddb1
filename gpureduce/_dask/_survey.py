"""The pass that finds what the keys leave open: the number of labels, and the range of bins."""

from __future__ import annotations

from typing import Any

from dask.task_spec import TaskRef

from gpureduce._axes import Axes
from gpureduce._dask._graph import Graph
from gpureduce._dask._grouping import ChunkGrouping
from gpureduce._dask._reader import Operand, Reader, Survey, TaskChunks
from gpureduce._dask._reduce import add_reduction
from gpureduce._dask._source import ChunkedSource
from gpureduce.algorithms.histogram._records import FINITE_RANGE
from gpureduce.api._types import Bins
from gpureduce.inputs._side_inputs import count_groups


def add_survey(graph: Graph, source: ChunkedSource, grouping: ChunkGrouping) -> Survey | TaskRef:
    """The survey itself if it is known now, or else a task that reads the keys to find it."""
    keys = source.reader.keys
    groups = [
        _add_label_count(graph, source, keys[number]) if length is None else length
        for number, length in enumerate(grouping.groups)
    ]
    ranges = [_add_range(graph, source, key) for key in keys]
    if any(isinstance(each, TaskRef) for each in (*groups, *ranges)):
        return graph.add(_survey, groups, ranges)
    return _survey(groups, ranges)


def _add_label_count(graph: Graph, source: ChunkedSource, labels: Operand) -> TaskRef:
    alone = source.alone(labels, heeds_masks=False)
    (line,) = graph.read(alone, Axes.of(alone.shape, None))
    return graph.total(max, [graph.add(_count_labels, block) for block in line.blocks])


def _add_range(graph: Graph, source: ChunkedSource, key: Any) -> TaskRef | None:
    if not isinstance(key, Bins) or not isinstance(key.bins, int) or key.range is not None:
        return None
    if isinstance(key.values, Operand):
        values = source.alone(key.values, heeds_masks=True)
    else:
        values = source.reading(Reader(source.reader.members, {"transform": key.values}))
    whole = ChunkGrouping(Axes.of(values.shape, None))
    return add_reduction(graph, values, whole, FINITE_RANGE, Survey())[0]


# What follows runs on the workers.


def _count_labels(block: TaskChunks) -> int:
    return count_groups(block.chunks.values())


def _survey(groups: list[Any], ranges: list[Any]) -> Survey:
    return Survey(tuple(groups), tuple(ranges))
