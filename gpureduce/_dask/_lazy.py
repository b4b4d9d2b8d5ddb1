"""Makes Dask arrays, or named tuples of them, from the tasks that give a result's chunks."""

from __future__ import annotations

import collections
import functools
import uuid
from collections.abc import Callable, Iterator
from typing import Any, Generic

import dask.array
import dask.base
import numpy as np
from dask.core import flatten
from dask.task_spec import Task, TaskRef

from gpureduce._dask._graph import Graph
from gpureduce._dask._params import Parcel, following
from gpureduce._dask._source import Chunks
from gpureduce._typing import R
from gpureduce.ir._param import Param

# Adds tasks to a graph, and gives the one for each chunk of the result, in row-major order.
Build = Callable[[Graph], list[TaskRef]]
# The indices that lead through nested tuples to one array.
_Path = tuple[int, ...]


class Lazy(Any, Generic[R]):  # type: ignore[misc]
    """For type checkers: a Dask array or a named tuple of them. Only what it computes is typed."""

    compute: Callable[..., R]


def lazy(build: Build, chunks: Chunks, example: Any, params: list[Param]) -> Lazy[Any]:
    """`example` is the result of one group. `params` are all that the tasks read."""

    def built() -> list[Any]:
        graph = Graph(functools.partial(Parcel, params))
        results = build(graph)
        return [_array(graph, results, chunks, *leaf) for leaf in _leaves(example)]

    result: Lazy[Any] = _arranged(example, iter(following(params, built) if params else built()))
    return result


def _leaves(example: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if isinstance(example, tuple):
        for number, item in enumerate(example):
            yield from _leaves(item, (*path, number))
    else:
        yield path, example


def _arranged(example: Any, arrays: Iterator[Any]) -> Any:
    if not isinstance(example, tuple):
        return next(arrays)
    return _lazy_tuple(example, [_arranged(item, arrays) for item in example])


def _array(graph: Graph, results: list[TaskRef], chunks: Chunks, path: _Path, example: Any) -> Any:
    """Dask's protocol for collections gives a template another graph, under query planning too."""
    chunks = (*chunks, *((length,) for length in example.shape))
    template = dask.array.empty(tuple(map(len, chunks)), chunks=1).map_blocks(
        np.asarray,
        chunks=chunks,
        meta=np.empty((0,) * len(chunks), example.dtype),
        name=f"gpureduce-{uuid.uuid4().hex}",
    )
    pairs = zip(flatten(template.__dask_keys__()), results, strict=True)  # type: ignore[no-untyped-call]
    own = {key: Task(key, _part, result, path, example.dtype) for key, result in pairs}
    rebuild, arguments = template.__dask_postpersist__()
    return rebuild(graph.tasks | own, *arguments)


def _part(result: Any, path: _Path, dtype: Any) -> Any:
    """A user's WESL gives a narrower `Real` on some devices."""
    for number in path:
        result = result[number]
    return result.astype(dtype, copy=False)


class _Computable:
    """What a named tuple of Dask arrays has besides its fields."""

    __slots__ = ()

    def compute(self, **options: Any) -> Any:
        return dask.base.compute(self, **options)[0]  # type: ignore[no-untyped-call]

    def persist(self, **options: Any) -> Any:
        return dask.base.persist(self, **options)[0]  # type: ignore[no-untyped-call]


def _lazy_tuple(example: Any, items: list[Any]) -> Any:
    fields = getattr(example, "_fields", None) or [f"_{k}" for k in range(len(example))]
    make_class: Any = collections.namedtuple
    named = make_class(type(example).__name__, fields, rename=True)

    class LazyTuple(named, _Computable):  # type: ignore[misc, valid-type]
        __slots__ = ()

        def __new__(cls, *values: Any) -> Any:
            """`dask.compute` calls the class with what it has computed."""
            if any(map(dask.base.is_dask_collection, flatten(values, container=tuple))):  # type: ignore[no-untyped-call]
                return super().__new__(cls, *values)
            return getattr(example, "_make", tuple)(values)

        def __reduce__(self) -> tuple[Any, ...]:
            return _lazy_tuple, (example, list(self))

    LazyTuple.__name__ = named.__name__
    return LazyTuple(*items)
