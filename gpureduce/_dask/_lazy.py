"""Lazy results that follow the Params they captured.

A cluster knows a task by its key, and may answer with what it last computed for that key. So other
values of the Params need other keys.
"""

from __future__ import annotations

import functools
import io
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import TaskRef

from gpureduce._dask._graph import Graph
from gpureduce._errors import ArgumentTypeError, ReduceError
from gpureduce.ir._param import Capturable, Param

Build = Callable[[Graph], TaskRef]


def lazy(build: Build, *settings: Any) -> Delayed:
    """`build` adds tasks and gives the last. `settings` hold all its functions and operators."""
    finder = _ParamFinder()
    finder.dump(settings)
    return _Following(build, finder.params) if finder.params else _built(build, ())


class _ParamFinder(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.params: list[Param] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Capturable):
            raise ArgumentTypeError(
                "a function for Dask captures an array on this process's GPU, which no worker can "
                "read; capture its value, or a gr.Param"
            )
        if isinstance(value, Param):
            self.params.append(value)
        return super().reducer_override(value)


def _values(params: Sequence[Param]) -> bytes:
    return pickle.dumps(list(params))


def _built(build: Build, params: Sequence[Param]) -> Delayed:
    graph = Graph(lambda value: _Parcel(value, params))
    key = build(graph).key
    layers = HighLevelGraph({graph.name: graph.tasks}, {graph.name: set()})
    return Delayed(key, layers, layer=graph.name)  # type: ignore[no-untyped-call]


class _Parcel:
    """Gives a value. It is sent to a cluster with one set of values for its Params only."""

    def __init__(self, value: Any, params: Sequence[Param]) -> None:
        self._value, self._params, self._token = value, params, uuid.uuid4().hex
        self._sent: tuple[bytes, bytes] | None = None

    def __call__(self) -> Any:
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        self._sent = self._sent or (_values(self._params), cloudpickle.dumps(self._value))
        if self._sent[0] != _values(self._params):
            raise ReduceError(
                "a gr.Param has changed since this graph was last computed, so the cluster might "
                "give the earlier answer; derive the graph again from gpureduce.dask's result"
            )
        return functools.partial, (_unpacked, self._sent[1], self._token)


@functools.lru_cache(maxsize=16)
def _unpacked(pickled: bytes, token: str) -> Any:
    """A worker's tasks share one operator, and so its shaders.

    Another graph has another token, since the files that an operator imports may have changed.
    """
    return pickle.loads(pickled)


class _Following(Delayed):
    """Stands for another graph after each change of a Param."""

    __slots__ = ("_build", "_latest", "_params")

    def __init__(self, build: Build, params: Sequence[Param]) -> None:
        self._build, self._params, self._length = build, params, None
        self._latest = _values(params), _built(build, params)

    @property
    def _current(self) -> Delayed:
        if (values := _values(self._params)) != self._latest[0]:
            self._latest = values, _built(self._build, self._params)
        return self._latest[1]

    _key = property(lambda self: self._current.key)
    _layer = property(lambda self: self._current.__dask_layers__()[0])
    _dask = property(lambda self: self._current.dask)

    def __hash__(self) -> int:
        return hash(self._build)

    def __reduce__(self) -> tuple[Any, ...]:
        return Delayed, (self.key, self.dask, None, self._layer)
