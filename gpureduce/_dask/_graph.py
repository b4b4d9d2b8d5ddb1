"""Builds a graph of tasks that may read its source several times without holding it."""

from __future__ import annotations

import graphlib
import itertools
import uuid
from collections.abc import Callable
from typing import Any

from dask._task_spec import convert_legacy_graph
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from gpureduce._dask._source import Place, Source
from gpureduce.api._reduce_host import MERGE_WIDTH


class Graph:
    """Its own tasks have keys that no other graph has."""

    def __init__(self, send: Callable[[Any], Callable[[], Any]]) -> None:
        """`send` wraps a value in a function that gives it back."""
        self.tasks: dict[Any, Any] = {}
        self._send, self._token, self._numbers = send, uuid.uuid4().hex, itertools.count()
        self.name = f"gpureduce-{self._token}"

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A list among the arguments holds other tasks."""
        key = f"gpureduce-{function.__name__.strip('_')}-{self._token}", next(self._numbers)
        nested = (List(*each) if isinstance(each, list) else each for each in arguments)
        self.tasks[key] = Task(key, function, *nested)
        return TaskRef(key)

    def shared(self, value: Any) -> Task:
        """An argument for many tasks. Each carries it, or chunks would pile up waiting for it."""
        return Task(None, self._send(value))

    def merged(
        self, parts: list[TaskRef], merge: Callable[[list[TaskRef], bool], TaskRef]
    ) -> TaskRef:
        """Merges the parts in a tree, in order. `merge` is also told whether it makes the root."""
        while len(parts) > 1:
            is_root, starts = len(parts) <= MERGE_WIDTH, range(0, len(parts), MERGE_WIDTH)
            parts = [merge(parts[start : start + MERGE_WIDTH], is_root) for start in starts]
        return parts[0]

    def read(self, source: Source, after: Any = None) -> list[tuple[Place, list[TaskRef]]]:
        """Each place, with its chunk of each of the source's arrays.

        If `after` is a task, the chunks are computed anew once it is done. Chunks that two passes
        shared would all stay in memory between them, and so would chunks that came too early.
        """
        arrays = list(source.arrays.values())
        graph = HighLevelGraph.merge(*(array.__dask_graph__() for array in arrays))
        # Keys need not hold the array's name: Dask's query planning gives others.
        keys = [list(flatten(array.__dask_keys__())) for array in arrays]  # type: ignore[no-untyped-call]
        tasks = dict(source.array.__dask_optimize__(graph, keys))
        renamed: dict[Any, Any] = {}
        if isinstance(after, TaskRef):
            tasks, renamed = _repeated(tasks, after)
        self.tasks |= tasks | _futures_in(graph)
        return [
            (place, [TaskRef(renamed.get(key, key)) for key in own])
            for place, *own in zip(source.places(), *keys, strict=True)
        ]


def _futures_in(graph: HighLevelGraph) -> dict[Any, Any]:
    """Optimising leaves only their keys, which would not keep persisted chunks on the cluster."""
    layers = (layer for layer in graph.layers.values() if layer.is_materialized())
    return {key: v for layer in layers for key, v in layer.items() if isinstance(v, TaskRef)}


def _repeated(tasks: dict[Any, Any], gate: TaskRef) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Copies that wait for the gate, and the new key of each. Data, persisted too, is not copied.

    Dask's own `bind` loses the dependencies of a rechunked or sliced array. Nor has Dask a public
    way to turn the tuples that some of its graphs still hold into tasks.
    """
    nodes, token = convert_legacy_graph(tasks), uuid.uuid4().hex
    renamed: dict[Any, Any] = {}
    copies = {}
    order = graphlib.TopologicalSorter({key: node.dependencies for key, node in nodes.items()})
    for key in order.static_order():
        node = nodes.get(key)
        waits = node is not None and any(each in renamed for each in node.dependencies)
        if node is None or isinstance(node, DataNode) or not (waits or isinstance(node, Task)):
            continue
        name, *numbers = key if isinstance(key, tuple) else (key,)
        new = (f"{name}-{token}", *numbers) if numbers else f"{name}-{token}"
        copy = node.substitute({k: renamed[k] for k in node.dependencies if k in renamed}, key=new)
        renamed[key] = new
        copies[new] = copy if waits else Task(new, _first, copy, gate)
    return {key: task for key, task in tasks.items() if key not in renamed} | copies, renamed


def _first(value: Any, gate: Any) -> Any:
    return value
