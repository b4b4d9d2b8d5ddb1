"""Histograms: the chunks of a line are counted in the same bins, and the counts are added."""

from __future__ import annotations

from typing import Any

import attrs
from dask.task_spec import TaskRef

from gpureduce._dask._graph import Graph
from gpureduce._dask._grouping import ChunkGrouping
from gpureduce._dask._reader import Reader, Survey, TaskChunks, range_on_gpu
from gpureduce._dask._reduce import add_reduction
from gpureduce._dask._source import ChunkedSource
from gpureduce.algorithms.histogram._records import FINITE_RANGE
from gpureduce.api._histogram import Histogram


def add_histogram(
    graph: Graph,
    source: ChunkedSource,
    grouping: ChunkGrouping,
    settings: dict[str, Any],
    survey: Survey | TaskRef,
) -> list[TaskRef]:
    """`settings` are the class's `bins`, `range` and `sums`."""
    reader, found = source.reader, []
    lacks_range = settings["range"] is None and isinstance(settings["bins"], int)
    if lacks_range and not source.has_whole_lines(grouping.axes):
        unweighted = {name: each for name, each in reader.properties.items() if name != "weights"}
        values = source.reading(attrs.evolve(reader, properties=unweighted))
        found = add_reduction(graph, values, grouping, FINITE_RANGE, survey)
    job = graph.shared((reader, settings | grouping.properties))
    lines = graph.read(source, grouping.axes, after=found or survey)
    ranges: list[Any] = found or [None] * len(lines)
    counts = (
        [graph.add(_count, job, survey, ends, block) for block in line.blocks]
        for line, ends in zip(lines, ranges, strict=True)
    )
    return [graph.total(_add, parts, source.merge_width) for parts in counts]


# What follows runs on the workers.


def _count(job: tuple[Reader, dict[str, Any]], survey: Survey, ends: Any, block: TaskChunks) -> Any:
    reader, settings = job
    if ends is not None:
        settings = {**settings, "range": range_on_gpu(ends)}
    with reader.open(Histogram, block, survey, **settings) as histogram:
        return histogram.reduce_sync()


def _add(parts: list[Any]) -> Any:
    added = [name for name in parts[0]._fields if name != "edges"]
    return parts[0]._replace(**{name: sum(getattr(part, name) for part in parts) for name in added})
