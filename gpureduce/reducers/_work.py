"""Work on a source: recording it, running it, and telling what that had to rebuild."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
import reactivex
import wgpu
from reactivex.abc import DisposableBase
from reactivex.subject import Subject

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell, derived, now
from gpureduce.gpu import _native
from gpureduce.gpu._device import check_running
from gpureduce.gpu._dispatch import Dispatch, Step, bind, record, record_pass, storage_buffer
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._readback import Staging, StagingPool
from gpureduce.reducers._results import Layout, byte_size
from gpureduce.reducers._sourced import Sourced, resources_in
from gpureduce.reducers._stream import Readback, Stream

_RESULT_USAGE = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_REPORTED = {"bound": "bindings", "result_buffer": "result"}


class Rebuild(NamedTuple):
    """What one use of a reducer had to rebuild, and the properties that had changed."""

    what: tuple[str, ...]
    why: tuple[str, ...]


@attrs.frozen(eq=False)
class Frame:
    """All that one use needs, taken together so that another thread's write cannot split it."""

    device: wgpu.GPUDevice
    label: str
    dispatches: tuple[Dispatch, ...]
    result: wgpu.GPUBuffer
    layout: Layout
    source_guard: Guard
    result_guard: Guard
    changes_unseen: bool

    def record(self, encoder: wgpu.GPUCommandEncoder) -> None:
        record_pass(encoder, self.dispatches, self.label)


class Work(Sourced):
    """A subclass gives `_check_source` and the derived values `_layout` and `_steps`."""

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        # The frame of the last use, and the clock then.
        self._last_use: tuple[int, Frame] | None = None
        self._last_recorded: Frame | None = None
        self._idle_staging = StagingPool()
        self._rebuilt: dict[str, frozenset[str]] = {}
        self._rebuilds: Subject[Rebuild] = Subject()
        self._bindings: dict[str, DisposableBase] = {}
        # Changes when a run stops half way, which spoils working buffers that runs pass on.
        self._interruption: Cell[object] = Cell(None, "interruption")

    # What subclasses provide

    @derived
    def _layout(self) -> Layout:
        raise NotImplementedError

    @derived
    def _steps(self) -> tuple[Step, ...]:
        raise NotImplementedError

    # The graph

    @derived
    def _result_form(self) -> tuple[np.dtype[Any], tuple[int, ...], int]:
        return self._layout.dtype, self._layout.shape, byte_size(self._layout)

    @derived
    def _result_buffer(self) -> wgpu.GPUBuffer:
        return storage_buffer(self.device, self._result_form[2], "the result", _RESULT_USAGE)

    @derived
    def _source_guard(self) -> Guard:
        return Guard(self.device, resources_in(self._source))

    @derived
    def _bound(self) -> tuple[Dispatch, ...]:
        return tuple(bind(self.device, step) for step in self._steps)

    @derived
    def _frame(self) -> Frame:
        return self._new_frame()

    def _new_frame(self) -> Frame:
        device, result = self.device, self._result_buffer
        if self._source is result:
            raise ArgumentError("a reducer cannot read its own result; use a second reducer")
        guards = self._source_guard, Guard(device, [result], "make a new reducer")
        unseen = self._changes_unseen()
        return Frame(device, self.label, self._bound, result, self._layout, *guards, unseen)

    def _on_rebuilt(self, name: str, causes: frozenset[str]) -> None:
        # By convention, a derived value that holds kernels is named for its stage.
        if what := "pipelines" if name.endswith("stage") else _REPORTED.get(name):
            self._rebuilt[what] = self._rebuilt.get(what, frozenset()) | causes

    def _use(self) -> Frame:
        last = self._last_use
        if last is not None and last[0] == now() and not last[1].changes_unseen:
            return last[1]
        with self._lock:
            self._begin_use()
            started = now()
            if last is not None and last[0] == started:
                return last[1]
            self._source_guard.check()
            frame = self._frame
            frame.result_guard.check()
            self._last_use = started, frame
            if not self._rebuilt:
                return frame
            rebuilt, self._rebuilt = self._rebuilt, {}
        causes = frozenset[str]().union(*rebuilt.values())
        self._rebuilds.on_next(Rebuild(tuple(sorted(rebuilt)), tuple(sorted(causes))))
        return frame

    # Recording

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Records the work in a compute pass of its own. It never submits or waits."""
        frame = self._use()
        check_recorder(encoder, wgpu.GPUCommandEncoder, frame.device)
        self._record(frame, frame.record, encoder)

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        """Records the work in the caller's compute pass, whose pipeline and group 0 it replaces."""
        frame = self._use()
        check_recorder(compute_pass, wgpu.GPUComputePassEncoder, frame.device)
        self._record(frame, record, compute_pass, frame.dispatches)

    def _record(self, frame: Frame, recorder: Callable[..., None], *arguments: Any) -> None:
        self._last_recorded = frame
        try:
            recorder(*arguments)
        except BaseException:
            # After a Ctrl-C, the caller may still submit the dispatches that were recorded.
            self._interrupted()
            raise

    def _interrupted(self) -> None:
        self._interruption.set(object())

    # The result

    @property
    def result(self) -> wgpu.GPUBuffer:
        """The buffer that the work fills. It is replaced only when its dtype or shape changes."""
        with self._lock:
            self._begin_use()
            check_running(self.device)
            return self._result_buffer

    @property
    def result_dtype(self) -> np.dtype[Any]:
        """The layout of each element of `result`."""
        with self._lock:
            self._begin_use()
            return self._layout.dtype

    @property
    def result_shape(self) -> tuple[int, ...]:
        """How many elements `result` has: () for one, else per tile or channel."""
        with self._lock:
            self._begin_use()
            return self._layout.shape

    def _record_alone(self) -> tuple[Frame, wgpu.GPUCommandEncoder]:
        frame = self._use()
        # In full every time: a mistake here would abort the process.
        frame.source_guard.check()
        frame.result_guard.check()
        encoder = frame.device.create_command_encoder()
        frame.record(encoder)
        self._last_recorded = frame
        return frame, encoder

    def _run(self) -> None:
        frame, encoder = self._record_alone()
        frame.device.queue.submit([encoder.finish()])

    def _run_and_request(self) -> Readback:
        return self._request_after(*self._record_alone())

    def _request_recorded(self) -> Readback | None:
        """Requests what the last recording computed, whatever has been set since."""
        self._check_not_destroyed()
        if (frame := self._last_recorded) is None:
            return None
        frame.result_guard.check()
        return self._request_after(frame, frame.device.create_command_encoder())

    def _request_after(self, frame: Frame, encoder: wgpu.GPUCommandEncoder) -> Readback:
        staging = self._idle_staging.get(frame.device, frame.result.size)
        staging.submit(encoder, frame.result)
        return staging, frame.layout

    def _collect(self, staging: Staging, layout: Layout) -> Any:
        data = staging.take()
        if not self._destroyed:
            self._idle_staging.put(staging)
        return layout.decode(data)

    def reduce_sync(self) -> Any:
        """Runs now, waits, and returns the result as NumPy values."""
        return self._collect(*self._run_and_request())

    async def reduce(self) -> Any:
        """Like `reduce_sync`, but lets the event loop run meanwhile."""
        staging, layout = self._run_and_request()
        await staging.wait_async()
        return self._collect(staging, layout)

    def stream(self, *, max_in_flight: int = 3) -> Stream:
        """Readback for every frame that never waits. See `Stream`."""
        self._check_not_destroyed()
        return Stream(self, max_in_flight)

    # Observables

    @property
    def rebuilds(self) -> reactivex.Observable[Rebuild]:
        """One event for each use that rebuilt something."""
        return self._rebuilds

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
        with self._lock:
            self._destroyed = True
            self._last_use = self._last_recorded = None
            self._derived.clear()
            self._idle_staging.clear()
            self._called_source.set(None)
            bindings, self._bindings = self._bindings, {}
        for binding in bindings.values():
            binding.dispose()
        self._rebuilds.on_completed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()


def check_recorder(recorder: Any, kind: type, device: wgpu.GPUDevice | None = None) -> None:
    if not isinstance(recorder, kind):
        raise ArgumentTypeError(
            f"commands() takes a command encoder and dispatches() a compute pass, not {recorder!r}"
        )
    if device is not None and _native.device_of(recorder) is not device:
        raise ArgumentError("the encoder belongs to another device than the source; use that one's")
