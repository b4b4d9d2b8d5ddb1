"""Histograms: every chunk is counted in the same bins, and the counts are added."""

from __future__ import annotations

from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from gpureduce._axes import Axes
from gpureduce._boxes import Box
from gpureduce._dask._graph import Graph
from gpureduce._dask._reduce import Groups, add_reduction
from gpureduce._dask._source import Reader, Source
from gpureduce.algorithms.histogram._records import FINITE_RANGE
from gpureduce.api._asarray import asarray
from gpureduce.api._histogram import Histogram


def add_histogram(
    graph: Graph, source: Source, bins: Any, range: Any, sums: bool, groups: Groups
) -> TaskRef:
    gate, found = groups, None
    if range is None and isinstance(bins, int):
        axes = Axes.of(source.array.shape, None)
        gate = found = add_reduction(
            graph, source.without("weights"), FINITE_RANGE, axes, False, groups
        )
    job = graph.shared((source.reader, {"bins": bins, "range": range, "sums": sums}))
    counts = [
        graph.add(_count, job, place.box, chunks, groups, found)
        for place, chunks in graph.read(source, after=gate)
    ]
    return graph.merged(counts, lambda parts, _: graph.add(_add, parts))


# What follows runs on the workers.


def _count(
    job: tuple[Reader, dict[str, Any]], box: Box, chunks: list[Any], groups: int | None, found: Any
) -> Any:
    reader, settings = job
    if found is not None:
        # From a range on the GPU come the very edges that the class would find by itself.
        ends = np.empty(found.min.shape, [("min", found.min.dtype), ("max", found.max.dtype)])
        ends["min"], ends["max"] = found
        settings = {**settings, "range": asarray(ends)}
    with Histogram(groups=groups, **settings, **reader.arguments(box, chunks)) as histogram:
        return histogram.reduce_sync()


def _add(parts: list[Any]) -> Any:
    added = [name for name in parts[0]._fields if name != "edges"]
    return parts[0]._replace(**{name: sum(getattr(part, name) for part in parts) for name in added})
