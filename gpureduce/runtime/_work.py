"""The base class of reducers: a node that has a result, which it can read back."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import reactivex
import wgpu
from reactivex.abc import DisposableBase
from reactivex.subject import Subject

from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._reactive import advance_clock, derived, graph_lock
from gpureduce.gpu._device import check_running
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.gpu._guards import RESULT_LABEL
from gpureduce.gpu._readback import Staging, StagingPool
from gpureduce.runtime._array import Array, keep_type
from gpureduce.runtime._background import BackgroundCompiler
from gpureduce.runtime._engine import Engine
from gpureduce.runtime._node import Node, Rebuild
from gpureduce.runtime._on_gpu import OnGpu
from gpureduce.runtime._results import Layout
from gpureduce.runtime._stream import Readback, Stream
from gpureduce.runtime._submission import Submission
from gpureduce.runtime._view import View

_USAGE = wgpu.BufferUsage
# A draw can take sorted indices, or selected points, straight from a result.
_RESULT_USAGE = _USAGE.UNIFORM | _USAGE.INDEX | _USAGE.VERTEX | _USAGE.COPY_SRC | _USAGE.COPY_DST


class ResultNode(Node, OnGpu):
    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._destroyed = False
        self._idle_staging = StagingPool()
        self._rebuilds: Subject[Rebuild] = Subject()
        self._bindings: dict[str, DisposableBase] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._cells['label'].get()!r}>"

    def _check_not_destroyed(self) -> None:
        if self._destroyed:
            raise ReduceError(f"{self!r} was destroyed; make a new one")

    def _refresh(self) -> bool:
        self._check_not_destroyed()
        return False

    # The result on the GPU

    @derived
    def _layout(self) -> Layout:
        self._check_not_destroyed()
        return self._recorded[0].result.layout

    @derived
    def _buffer_layout(self) -> Layout:
        """What of the layout the buffer depends on."""
        layout = self._layout
        return Layout(
            layout.dtype, layout.shape, is_counted=layout.is_counted, offsets=layout.offsets
        )

    @derived
    def _result_buffer(self) -> wgpu.GPUBuffer:
        layout = self._buffer_layout
        buffer = storage_buffer(self.device, layout.byte_size, RESULT_LABEL, _RESULT_USAGE)
        keep_type(layout.view(buffer), layout.counted_row_bytes)
        return buffer

    @derived
    def _output_view(self) -> View:
        return self._layout.view(self._result_buffer)

    def _captured(self) -> Array:
        return self.output

    @property
    def output(self) -> Array:
        """The result as an `Array`, which follows it through resizes and changes of type."""
        return Array._over(self)

    @property
    def result(self) -> wgpu.GPUBuffer:
        """The buffer that the work fills. It is replaced only when its dtype or shape changes."""
        return self._settled(lambda: check_running(self.device) or self._result_buffer)  # type: ignore[func-returns-value]

    @property
    def result_dtype(self) -> np.dtype[Any]:
        """The layout of each element of `result`."""
        return self._settled(lambda: self._layout.dtype)

    @property
    def result_shape(self) -> tuple[int, ...]:
        """How many elements `result` has: () for one, else per tile or channel."""
        return self._settled(lambda: self._layout.shape)

    def run(self) -> None:
        """Submits it now, after the works that it reads. It reads nothing back and never waits."""
        self._use(submits=True).submit()

    # The result on the host

    def _filled_view(self) -> View:
        """The result of the last run, or of a new run if `result` was replaced since.

        The view comes from that run's own frame, since another thread may replace `result` again.
        """
        result, bound = self.result, self._engine.last_recorded
        if bound is None or bound.result is not result:
            submission = self._use(submits=True)
            submission.submit()
            bound = submission.bound
        assert bound.result is not None
        return bound.layout.view(bound.result)

    def _run_and_request(self, submission: Submission, *, waits: bool = False) -> Readback:
        assert submission.bound.readout is not None
        buffer, layout = submission.bound.readout
        staging = self._idle_staging.get(submission.device, buffer.size, layout.counted_row_bytes)
        submission.submit(staging)
        submission.encode_ahead(staging, waits=waits)
        return staging, layout

    def _request_recorded(self) -> Readback | None:
        """Requests what the last recording computed, whatever has been set since."""
        self._check_not_destroyed()
        bound = self._engine.last_recorded
        if bound is None or bound.readout is None:
            return None
        buffer, layout = bound.readout
        staging = self._idle_staging.get(self.device, buffer.size, layout.counted_row_bytes)
        staging.copy_from(buffer)
        return staging, layout

    def _request_last(self) -> Readback:
        if readback := self._request_recorded():
            return readback
        raise ReduceError(f"{self!r} has not run yet; record and submit it, or call reduce()")

    def _collect(self, staging: Staging, layout: Layout) -> Any:
        data = staging.take()
        if not self._destroyed:
            self._idle_staging.put(staging)
        return layout.decode(data)

    async def _collect_async(self, staging: Staging, layout: Layout) -> Any:
        await staging.wait_async()
        return self._collect(staging, layout)

    def reduce_sync(self) -> Any:
        """Runs now, after the works that it reads. Waits, and returns NumPy values."""
        return self._collect(*self._run_and_request(self._use(submits=True), waits=True))

    async def reduce(self) -> Any:
        """Like `reduce_sync`, but lets the event loop run meanwhile."""
        return await self._collect_async(
            *self._run_and_request(self._use(submits=True), waits=True)
        )

    def read_sync(self) -> Any:
        """The result of the last run, without running again. Submit a recording first."""
        return self._collect(*self._request_last())

    async def read(self) -> Any:
        """Like `read_sync`, but lets the event loop run meanwhile."""
        return await self._collect_async(*self._request_last())

    def stream(self, *, max_in_flight: int = 3, wait: bool = True) -> Stream:
        """Readback for every frame that never waits for the GPU. See `Stream`.

        With `wait=False` a tick does not wait for new shaders either. They are compiled on another
        thread, and the ticks until then are dropped.
        """
        self._check_not_destroyed()
        compiler = None if boolean(wait, "wait") else BackgroundCompiler(self)
        return Stream(self, max_in_flight, compiler)

    # Observables

    @property
    def rebuilds(self) -> reactivex.Observable[Rebuild]:
        """One event for each use that rebuilt something, here or in a work that this one reads."""
        return self._rebuilds

    def _report(self, rebuild: Rebuild) -> None:
        self._rebuilds.on_next(rebuild)

    def _is_observed(self) -> bool:
        return bool(self._rebuilds.observers)

    def bind(self, name: str, observable: reactivex.Observable[Any]) -> DisposableBase:
        """Sets a property to each value of an observable, until disposed of or bound again."""
        self._check_not_destroyed()
        names = [field for field in self._cells if not field.startswith("_")]
        if name not in names:
            raise ArgumentError(f"{type(self).__name__} has no property {name!r}; it has {names}")
        if not isinstance(observable, reactivex.abc.ObservableBase):
            raise ArgumentTypeError(f"bind takes a reactivex Observable, not {observable!r}")
        if earlier := self._bindings.pop(name, None):
            earlier.dispose()
        self._bindings[name] = observable.subscribe(lambda value: setattr(self, name, value))
        return self._bindings[name]

    # The end

    def destroy(self) -> None:
        """Releases what this object made, never its source.

        The GPU objects are dropped rather than destroyed, so that recordings which are not yet
        submitted and readbacks in flight still finish.
        """
        with graph_lock:
            self._destroyed = True
            self._last_use, self._engine = None, Engine()
            self._derived.clear()
            self._idle_staging.clear()
            bindings, self._bindings = self._bindings, {}
            # So that the works which read this one notice.
            advance_clock()
        for binding in bindings.values():
            binding.dispose()
        self._rebuilds.on_completed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()
