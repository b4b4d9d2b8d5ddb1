"""Builds a graph of tasks that may read its source several times without holding it."""

from __future__ import annotations

import itertools
import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from gpureduce._axes import Axes
from gpureduce._boxes import Box
from gpureduce._dask._reader import TaskChunks
from gpureduce._dask._repeat import repeated
from gpureduce._dask._source import ChunkedSource
from gpureduce.api._reduce_host import MERGE_WIDTH


class Line(NamedTuple):
    """The blocks that go into one chunk of the result, in order, and the box of the first."""

    box: Box
    blocks: list[Task]


class Graph:
    """The tasks of one lazy result. Those that `add` makes have keys that no other graph has."""

    def __init__(self, send: Callable[[Any], Callable[[], Any]]) -> None:
        """`send` wraps a value in a function that gives it back."""
        self.tasks: dict[Any, Any] = {}
        self._send, self._token, self._numbers = send, uuid.uuid4().hex, itertools.count()

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """Adds a call of the function. An argument may be a task, or a list of tasks."""
        key = f"gpureduce-{function.__name__.strip('_')}-{self._token}", next(self._numbers)
        nested = (List(*each) if isinstance(each, list) else each for each in arguments)
        self.tasks[key] = Task(key, function, *nested)
        return TaskRef(key)

    def shared(self, value: Any) -> Task:
        """An argument that each task carries. A task of its own would keep chunks waiting."""
        return Task(None, self._send(value))

    def merged(
        self, parts: list[TaskRef], merge: Callable[[list[TaskRef], bool], TaskRef], width: int
    ) -> TaskRef:
        """Merges the parts in a tree, in order. `merge` is also told whether it makes the root."""
        while len(parts) > 1:
            is_root, starts = len(parts) <= width, range(0, len(parts), width)
            parts = [merge(parts[start : start + width], is_root) for start in starts]
        return parts[0]

    def total(
        self, add: Callable[[list[Any]], Any], parts: list[TaskRef], width: int = MERGE_WIDTH
    ) -> TaskRef:
        return self.merged(parts, lambda some, _: self.add(add, some), width)

    def read(self, source: ChunkedSource, axes: Axes, after: Any = None) -> list[Line]:
        """The blocks of each chunk of the result, in row-major order.

        `after` may be a task, or a list of one for each line. The chunks are then computed anew,
        once that task is done.
        """
        arrays = source.cut
        graph = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays.values()))
        # Keys need not hold the array's name: Dask's query planning gives others.
        keys = {k: list(flatten(array.__dask_keys__())) for k, array in arrays.items()}  # type: ignore[no-untyped-call]
        optimise = next(iter(arrays.values())).__dask_optimize__
        tasks = dict(optimise(graph, list(keys.values()))) | _futures_in(graph)
        self.tasks |= tasks

        grid, lines = tuple(map(len, source.chunks)), defaultdict(list)
        numbers = {}
        for each in source.reader.operands:
            blocks = arrays[each.number].numblocks[: len(each.shape)]
            numbers[each.number] = np.broadcast_to(
                np.arange(math.prod(blocks)).reshape(blocks), grid
            )
        for place, box in source.places():
            lines[axes.kept(place)].append((box, [keys[k][numbers[k][place]] for k in arrays]))
        renamed: dict[Any, Any] = {}
        if isinstance(after, TaskRef | list):
            gates = after if isinstance(after, list) else [after] * len(lines)
            renamed = self._repeat(tasks, list(lines.values()), gates)

        def block(box: Box, own: list[Any]) -> Task:
            chunks = (TaskRef(renamed.get(key, key)) for key in own)
            return Task(None, _block, box, tuple(arrays), *chunks)

        return [Line(line[0][0], list(itertools.starmap(block, line))) for line in lines.values()]

    def _repeat(
        self, tasks: dict[Any, Any], lines: list[Any], gates: Sequence[TaskRef]
    ) -> dict[Any, Any]:
        # No task gets what all the gates give, since that may not fit one worker.
        all_gates = self.total(_wait, [self.add(_wait, gate) for gate in dict.fromkeys(gates)])
        gate_of: dict[Any, TaskRef] = {}
        for line, gate in zip(lines, gates, strict=True):
            for key in itertools.chain.from_iterable(keys for _, keys in line):
                if gate_of.setdefault(key, gate) != gate:
                    gate_of[key] = all_gates
        copies, renamed = repeated(tasks, gate_of, all_gates)
        self.tasks |= copies
        return renamed


def _futures_in(graph: HighLevelGraph) -> dict[Any, Any]:
    """Optimising replaces futures by their keys, and the cluster would drop persisted chunks."""
    layers = (layer for layer in graph.layers.values() if layer.is_materialized())
    return {key: v for layer in layers for key, v in layer.items() if isinstance(v, TaskRef)}


def _block(box: Box, numbers: tuple[int, ...], *chunks: Any) -> TaskChunks:
    return TaskChunks(box, dict(zip(numbers, chunks, strict=True)))


def _wait(results: Any) -> None:
    pass
