"""A node that has a result buffer, and can read it back. Every work is one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np
import reactivex
import wgpu
from reactivex.abc import DisposableBase
from reactivex.subject import Subject

from gpureduce._advice import advising
from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._reactive import advance_clock, derived, graph_lock
from gpureduce._typing import R
from gpureduce.gpu._device import check_running
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.gpu._guards import RESULT_LABEL
from gpureduce.gpu._readback import Staging, StagingPool
from gpureduce.results import Rebuild
from gpureduce.runtime._array import Array, keep_type
from gpureduce.runtime._background import BackgroundCompiler
from gpureduce.runtime._engine import Engine
from gpureduce.runtime._node import Node
from gpureduce.runtime._on_gpu import OnGpu
from gpureduce.runtime._results import Layout
from gpureduce.runtime._stream import Readback, Stream
from gpureduce.runtime._submission import Submission
from gpureduce.runtime._view import View

_USAGE = wgpu.BufferUsage
# A draw can take sorted indices, or selected points, straight from a result.
_RESULT_USAGE = _USAGE.UNIFORM | _USAGE.INDEX | _USAGE.VERTEX | _USAGE.COPY_SRC | _USAGE.COPY_DST
# What other libraries call the way to a lazy object's value.
_HABITS_FOR_THE_VALUE = {"value", "values", "compute", "get", "item", "numpy", "tolist", "collect"}
_FOR_THE_VALUE = "call its reduce_sync() to run it and get its value"


class ResultNode(Node, OnGpu, Generic[R]):
    """The part of `Work` that holds its result, runs it, and reads the result back."""

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._destroyed = False
        self._idle_staging = StagingPool()
        self._rebuilds: Subject[Rebuild] = Subject()
        self._bindings: dict[str, DisposableBase] = {}

    def _check_not_destroyed(self) -> None:
        if self._destroyed:
            raise ReduceError(f"{self!r} was destroyed; make a new one")

    # The result on the GPU

    @derived
    def _layout(self) -> Layout:
        self._check_not_destroyed()
        return self._recorded[0].result.layout

    @derived
    def _buffer_layout(self) -> Layout:
        """The parts of the layout that call for a new buffer when they change."""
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
        """The result as an `Array`, for another work to read with no trip to the host.

        The array follows the work through resizes and changes of type. Where an array is wanted,
        the work itself stands for its `output`.
        """
        return Array._over(self)

    @property
    def result(self) -> wgpu.GPUBuffer:
        """The buffer that each run fills, for your own shaders.

        Bind it as storage or as a uniform, or draw with it as indices or vertices. It holds a
        C-ordered array of `result_shape` elements of `result_dtype`, and stays the same object
        until one of those two changes.

        A named tuple is a WGSL struct with its fields in order, and a bool is a `u32`. A number of
        64 bits has the bytes of a `vec2u` with the low word first.
        """

        def current() -> wgpu.GPUBuffer:
            check_running(self.device)
            return self._result_buffer

        return self._settled(current)

    @property
    def result_dtype(self) -> np.dtype[Any]:
        """The type of each element of `result`, with the padding that it has in WGSL."""
        return self._settled(lambda: self._layout.dtype)

    @property
    def result_shape(self) -> tuple[int, ...]:
        """The shape of the array in `result`: the axes of the groups, and then the channels."""
        return self._settled(lambda: self._layout.shape)

    def run(self) -> None:
        """Submits the work now, after the works that it reads. It never waits or reads back."""
        self._use(submits=True).submit()

    # The result on the host

    def _filled_view(self) -> View:
        """The result of the last run, or of a new run if `result` was replaced since.

        The view comes from that run's own recording, since another thread may replace `result`.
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

    def _collect(self, staging: Staging, layout: Layout) -> R:
        data = staging.take()
        if not self._destroyed:
            self._idle_staging.put(staging)
        result: R = layout.decode(data)
        return result

    async def _collect_async(self, staging: Staging, layout: Layout) -> R:
        await staging.wait_async()
        return self._collect(staging, layout)

    @advising
    def reduce_sync(self) -> R:
        """Runs the work now, after the works that it reads, and waits for it.

        Returns:
            The result as NumPy values. A result with several fields is a named tuple.
        """
        return self._collect(*self._run_and_request(self._use(submits=True), waits=True))

    async def reduce(self) -> R:
        """Like `reduce_sync`, but lets the event loop run while it waits.

        It works under asyncio, uvloop, trio and rendercanvas's loops. Concurrent calls each get the
        result for the properties at their own start, and cancelling one does no harm.

        Examples:
            >>> import asyncio
            >>> print(asyncio.run(gr.Sort(np.float32([3, 1, 4])).reduce()))
            [1. 3. 4.]
        """
        return await self._collect_async(
            *self._run_and_request(self._use(submits=True), waits=True)
        )

    def read_sync(self) -> R:
        """Waits for the result of the last run, without running again.

        If you recorded the work into your own encoder, submit that encoder first.

        Returns:
            The result, as `reduce_sync` gives it.

        Raises:
            ReduceError: The work has not run yet.
        """
        return self._collect(*self._request_last())

    async def read(self) -> R:
        """Like `read_sync`, but lets the event loop run while it waits."""
        return await self._collect_async(*self._request_last())

    @advising
    def stream(self, *, max_in_flight: int = 3, wait: bool = True) -> Stream[R]:
        """Makes a `Stream`, which reads the result in every frame and never waits for the GPU.

        Args:
            max_in_flight: How many readbacks may be on their way at once.
            wait: With False, a tick does not wait for new shaders either. Another thread compiles
                them, and the ticks until then run nothing and count in `dropped`. If the compile
                fails, a later call of the stream raises its error.

        Returns:
            The stream. Call its `tick()` once in each frame.
        """
        self._check_not_destroyed()
        compiler = None if boolean(wait, "wait") else BackgroundCompiler(self)
        return Stream(self, max_in_flight, compiler)

    # Observables

    @property
    def rebuilds(self) -> reactivex.Observable[Rebuild]:
        """A `Rebuild` for each use that made something anew, here or in a work that this reads."""
        return self._rebuilds

    def _report(self, rebuild: Rebuild) -> None:
        self._rebuilds.on_next(rebuild)

    def _is_observed(self) -> bool:
        return bool(self._rebuilds.observers)

    def bind(self, name: str, observable: reactivex.Observable[Any]) -> DisposableBase:
        """Sets a property to each value of an observable.

        Args:
            name: The property's name. An earlier binding of that property ends.
            observable: A reactivex Observable of the property's values.

        Returns:
            The subscription. Call its `dispose()` to end the binding.

        Examples:
            >>> import reactivex
            >>> order = gr.Sort(np.float32([3, 1, 4]))
            >>> subscription = order.bind("descending", reactivex.just(True))
            >>> print(order.reduce_sync())
            [4. 3. 1.]
        """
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
        """Releases what the work made, and never its source. So does leaving a `with` block.

        Recordings that are not yet submitted, and readbacks in flight, still finish.
        """
        with graph_lock:
            self._destroyed = True
            self._drop_all()
            bindings, self._bindings = self._bindings, {}
            # So that the works which read this one notice.
            advance_clock()
        for binding in bindings.values():
            binding.dispose()
        self._rebuilds.on_completed()

    def _drop_all(self) -> None:
        """Drops GPU objects and destroys none, since an encoder may still hold them."""
        self._last_use, self._engine = None, Engine()
        self._derived.clear()
        self._idle_staging.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()

    # Type checkers would take any name, and any conversion, for known.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in _HABITS_FOR_THE_VALUE:
                return object.__getattribute__(self, name)  # Raises Python's own error.
            raise AttributeError(f"{type(self).__name__} has no {name!r}; {_FOR_THE_VALUE}")

        def __float__(self):
            raise ArgumentTypeError(f"{self!r} is a work and no number; {_FOR_THE_VALUE}")

        __int__ = __float__
