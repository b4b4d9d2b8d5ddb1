"""Exact quantiles of a Dask array.

A chunk that holds whole lines goes to `Quantiles`. Lines that span chunks take a radix selection:
in each pass every chunk counts one digit, and the total counts choose that digit of each quantile.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from dask.task_spec import TaskRef

from gpureduce._boxes import Box, Shape
from gpureduce._dask._graph import Graph
from gpureduce._dask._grouping import ChunkGrouping
from gpureduce._dask._reader import Reader, Survey, TaskChunks
from gpureduce._dask._source import ChunkedSource
from gpureduce._dask._types import Values
from gpureduce._errors import ArgumentError
from gpureduce.algorithms.quantiles._digits import (
    ChangedInputs,
    ChunkedRankFinder,
    DigitCounts,
    Targets,
)
from gpureduce.algorithms.quantiles._ranks import METHODS, Fractions
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import GroupedInBoxes
from gpureduce.api._quantiles import Quantiles
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result

# Each pass computes the array again, so digits are as long as a table of counts allows. For each
# number of bits in a digit, this is the most target ranks that a chunk's groups may have in all.
_MOST_TARGETS: dict[int, Any] = {16: 16, 8: 1 << 15, 4: math.inf}


@attrs.frozen
class QuantileJob:
    reader: Reader
    grouping: ChunkGrouping
    method: str
    selection: ChunkedRankFinder
    channel_shape: Shape

    @classmethod
    def of(
        cls,
        source: ChunkedSource,
        grouping: ChunkGrouping,
        values: Values,
        q: Fractions,
        method: str,
    ) -> tuple[QuantileJob, ChunkedSource]:
        """The job, and the source in the chunks that it needs."""
        axes, rule = grouping.axes, METHODS[method]
        targets = len(q.distinct) * (1 + rule.blends) * math.prod(values.channel_shape)
        # The counts of short lines would be larger than the lines.
        if axes.line_length <= math.prod(source.largest_chunk):
            source = grouping.fitted(source.with_whole_lines(axes), 8 * len(q.places))
        else:
            source = grouping.fitted(source, 4 * targets << 8)
        targets *= math.prod(axes.kept(source.largest_chunk)) * grouping.fewest_groups
        if None in grouping.groups:  # Labels that are not counted yet may be many.
            targets = max(targets, _MOST_TARGETS[8])
        bits = next(bits for bits, most in _MOST_TARGETS.items() if targets <= most)
        selection = ChunkedRankFinder(q, rule, values.dtype, bits)
        return cls(source.reader, grouping, method, selection, values.channel_shape), source


def add_quantiles(
    graph: Graph, source: ChunkedSource, job: QuantileJob, survey: Survey | TaskRef
) -> list[TaskRef]:
    axes, shared = job.grouping.axes, graph.shared(job)
    lines = graph.read(source, axes, after=survey)
    if source.has_whole_lines(axes):
        return [graph.add(_quantiles, shared, survey, line.blocks[0]) for line in lines]
    known: list[Any] = [None] * len(lines)
    for done in range(job.selection.passes):
        lines = graph.read(source, axes, after=known) if done else lines
        for number, line in enumerate(lines):
            counts = [graph.add(_count, shared, survey, known[number], b) for b in line.blocks]
            total = graph.total(DigitCounts.total, counts, source.merge_width)
            known[number] = graph.add(_choose, shared, known[number], total)
    pairs = zip(lines, known, strict=True)
    return [graph.add(_finish, shared, survey, line.box, targets) for line, targets in pairs]


# What follows runs on the workers.


@with_properties
class _Step(GroupedInBoxes, Work):
    """Runs a part of a `ChunkedRankFinder`."""

    record: Callable[[Recording, SelectedInput, Groups], Result] = prop(lambda value, name: value)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return self.record(recording, input, groups)


def _quantiles(job: QuantileJob, survey: Survey, block: TaskChunks) -> Any:
    q = job.selection.q
    settings = {"q": np.take(q.distinct, q.places).reshape(q.shape), "method": job.method}
    with job.reader.open(Quantiles, block, survey, **settings, **job.grouping.properties) as work:
        return work.reduce_sync()


def _count(job: QuantileJob, survey: Survey, known: Targets | None, block: TaskChunks) -> Any:
    def record(*given: Any) -> Result:
        return job.selection.count(known, *given)

    with job.reader.open(_Step, block, survey, record=record, **job.grouping.properties) as work:
        return work.reduce_sync()


def _choose(job: QuantileJob, known: Targets | None, total: DigitCounts) -> Targets:
    try:
        return job.selection.choose(known, total)
    except ChangedInputs:
        raise ArgumentError(
            "the array gave other values when it was computed again, and quantiles read it "
            "several times; persist() it, or seed its random numbers"
        ) from None


def _finish(job: QuantileJob, survey: Survey, box: Box, known: Targets) -> Any:
    def record(recording: Recording, *_: Any) -> Result:
        shape = (*job.grouping.result_shape(box, survey), *job.channel_shape)
        return job.selection.finish(known, shape, recording)

    with job.reader.open_empty(_Step, record=record) as work:
        return work.reduce_sync()
