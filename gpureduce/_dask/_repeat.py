"""Copies the tasks of a source, so that another pass computes its chunks anew.

Chunks that two passes shared would all stay in memory between them, and so would chunks that came
too early. Dask's own `bind` loses the dependencies of a rechunked or sliced array.
"""

from __future__ import annotations

import functools
import graphlib
import uuid
from collections.abc import Mapping
from typing import Any

import dask.core
from dask.task_spec import DataNode, GraphNode, Task, TaskRef

_RESULT = "gpureduce-result"


def repeated(
    tasks: Mapping[Any, Any], gates: Mapping[Any, TaskRef], all_gates: TaskRef
) -> tuple[dict[Any, Task], dict[Any, Any]]:
    """Copies of what the keys of `gates` need, and the new key of each task that was copied.

    A copy waits for the gate of the keys that need it, or for `all_gates` if they have several.
    """
    nodes = {key: _as_node(key, tasks) for key in tasks if not isinstance(tasks[key], TaskRef)}
    # Data stays as it is, persisted chunks too. So do the outputs of a peer-to-peer rechunk, which
    # a cluster knows by the key of its barrier.
    barriers = {key for key, node in nodes.items() if node.block_fusion}
    nodes = {
        key: node
        for key, node in nodes.items()
        if not isinstance(node, DataNode) and barriers.isdisjoint(node.dependencies)
    }
    graph = {key: node.dependencies & nodes.keys() for key, node in nodes.items()}
    order, gate_of = list(graphlib.TopologicalSorter(graph).static_order()), dict(gates)
    for key in reversed(order):
        for needed in graph[key] if key in gate_of else ():
            if gate_of.setdefault(needed, gate_of[key]) != gate_of[key]:
                gate_of[needed] = all_gates

    token, renamed, copies = uuid.uuid4().hex, {}, {}
    for key in filter(gate_of.__contains__, order):
        name, *numbers = key if isinstance(key, tuple) else (key,)
        renamed[key] = new = (f"{name}-{token}", *numbers) if numbers else f"{name}-{token}"
        copy = nodes[key].substitute({each: renamed[each] for each in graph[key]}, key=new)
        copies[new] = copy if graph[key] else Task(new, _first, copy, gate_of[key])
    return copies, renamed


def _first(value: Any, gate: Any) -> Any:
    return value


def _as_node(key: Any, tasks: Mapping[Any, Any]) -> Any:
    """Some of Dask's graphs still hold plain data, and tuples as tasks."""
    value = tasks[key]
    if isinstance(value, GraphNode):
        return value
    needed = list(dask.core.get_dependencies(tasks, key))
    if not needed and not dask.core.istask(value):  # type: ignore[no-untyped-call]
        return DataNode(key, value)
    return Task(key, functools.partial(_evaluated, value, needed), *map(TaskRef, needed))


def _evaluated(task: Any, keys: list[Any], *values: Any) -> Any:
    return dask.core.get({_RESULT: task}, _RESULT, dict(zip(keys, values, strict=True)))
