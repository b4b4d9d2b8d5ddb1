"""Lets lazy results follow the Params that they captured.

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
import dask.array

from gpureduce._errors import ArgumentTypeError, ReduceError
from gpureduce._memo import memoised_up_to
from gpureduce.ir._param import Capturable, Param


class _ParamFinder(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.params: list[Param] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Capturable):
            raise ArgumentTypeError(
                "a function or a range for Dask holds an array on this process's GPU, which no "
                "worker can read; give its value, or a gr.Param"
            )
        if isinstance(value, Param):
            self.params.append(value)
        return super().reducer_override(value)


def params_in(*settings: Any) -> list[Param]:
    finder = _ParamFinder()
    finder.dump(settings)
    return finder.params


def _values(params: Sequence[Param]) -> bytes:
    return pickle.dumps(list(params))


class Parcel:
    """A function that gives a value. It refuses to be pickled again once a Param has changed."""

    def __init__(self, params: Sequence[Param], value: Any) -> None:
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


@memoised_up_to(16)
def _unpacked(pickled: bytes, token: str) -> Any:
    """A worker's tasks share one operator, and so its shaders.

    Another graph has another token, since the files that an operator imports may have changed.
    """
    return pickle.loads(pickled)


def following(params: Sequence[Param], build: Callable[[], list[Any]]) -> list[Any]:
    """Stand-ins for the arrays that `build` gives. They call it again when a Param has changed."""
    latest = [_values(params), build()]

    def current(number: int) -> Any:
        if (values := _values(params)) != latest[0]:
            latest[:] = values, build()
        return latest[1][number]

    arrays = [object.__new__(_StandIn) for _ in latest[1]]
    for number, array in enumerate(arrays):
        object.__setattr__(array, "_current", functools.partial(current, number))
    return arrays


class _StandIn(dask.array.Array):
    """A Dask array that has every attribute of another."""

    def __getattribute__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_current")(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(object.__getattribute__(self, "_current")(), name, value)
