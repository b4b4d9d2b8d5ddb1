"""Per-frame readback that never waits for the GPU."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, Protocol, Self

import reactivex
from reactivex.subject import Subject

from gpureduce._checks import integer
from gpureduce._errors import ReduceError
from gpureduce._typing import R
from gpureduce.gpu._device import is_cpu
from gpureduce.gpu._readback import Staging
from gpureduce.results import Reading
from gpureduce.runtime._background import BackgroundCompiler
from gpureduce.runtime._results import Layout
from gpureduce.runtime._submission import Submission

Readback = tuple[Staging, Layout]

_log = logging.getLogger("gpureduce")


class Readable(Protocol):
    """What a stream needs of a work."""

    def _use(self, *, submits: bool) -> Submission: ...
    def _run_and_request(self, run: Submission) -> Readback: ...
    def _request_recorded(self) -> Readback | None: ...
    def _collect(self, staging: Staging, layout: Layout) -> Any: ...


class Stream(Generic[R]):
    """Reads a work's result in every frame, and never waits for the GPU. `Work.stream` makes one.

    Each `tick` requests the result, which usually arrives a frame later. Values are delivered in
    order: during `tick` and `flush`, when `latest` is read, and under an event loop as soon as they
    arrive. A subscriber's exception is raised by the call that delivered the value, or else by the
    stream's next call.

    Lavapipe and OpenGL make each submit wait for the one before it, so there a tick can wait too.

    Examples:
        >>> peaks = []
        >>> with gr.ReduceBuffer(gr.asarray(np.float32([3, 1, 4])), ops.max).stream() as stream:
        ...     subscription = stream.values.subscribe(peaks.append)
        ...     stream.tick()
        >>> print(*peaks)
        4.0
    """

    def __init__(
        self, work: Readable, max_in_flight: int, compiler: BackgroundCompiler | None
    ) -> None:
        self._work, self._compiler = work, compiler
        # The number of the first tick after the last compile.
        self._after_compile = -1
        self._max_in_flight: int = integer(1)(max_in_flight, "max_in_flight")
        self._in_flight: deque[tuple[int, Staging, Layout]] = deque()
        # This lock guards only the fields. Subscribers and the work run without it.
        self._lock = threading.RLock()
        # Taken from the GPU, in order, and not yet given to the subscribers.
        self._undelivered: deque[Reading] = deque()
        self._values: Subject[Any] = Subject()
        self._readings: Subject[Reading] = Subject()
        self._latest: Reading | None = None
        self._ticks = 0
        self._dropped = 0
        # The thread that holds `_turn` is the `_deliverer`, and is giving out `_delivered`.
        self._turn = threading.Lock()
        self._deliverer: int | None = None
        self._delivered: Reading | None = None
        self._closed = False
        # An error from a delivery on the event loop, for the next call to raise.
        self._unraised: Exception | None = None

    @property
    def values(self) -> reactivex.Observable[R]:
        """A reactivex Observable of the values, in order."""
        return self._values

    @property
    def readings(self) -> reactivex.Observable[Reading[R]]:
        """An Observable like `values`, of `(frame, value)` with the number of each value's tick."""
        return self._readings

    @property
    def latest(self) -> R | None:
        """The newest value that has arrived, or None."""
        self._deliver()
        return reading.value if (reading := self._newest()) else None

    @property
    def latest_frame(self) -> int | None:
        """The number of the tick that requested `latest`, from 0, or None."""
        return reading.frame if (reading := self._newest()) else None

    @property
    def dropped(self) -> int:
        """How many ticks requested nothing, as the GPU was behind or shaders were compiling."""
        return self._dropped

    def tick(self, run: bool = True) -> None:
        """Runs the work and requests its result.

        If `max_in_flight` readbacks are still on their way, the work still runs, so that `result`
        stays current for your shaders. Its value is then not requested, and counts in `dropped`.

        Args:
            run: With False, only requests the result. Use that after you submit your own encoder
                that holds the work.
        """
        if self._closed:
            raise ReduceError("the stream is closed; get a new one from stream()")
        self._deliver()
        readback = None
        is_full = len(self._in_flight) >= self._max_in_flight
        if not run:
            readback = None if is_full else self._work._request_recorded()
        elif (ready := self._ready_run(submits=True)) is None:
            return
        elif is_full:
            ready.submit()
        else:
            readback = self._work._run_and_request(ready)
        with self._lock:
            if readback:
                self._in_flight.append((self._ticks, *readback))
            self._dropped += is_full
            self._ticks += 1
        if readback:
            readback[0].call_when_ready(self._deliver_on_loop)

    def _ready_run(self, *, submits: bool) -> Submission | None:
        """The work's run. If its shaders are not ready, None, and the tick counts as dropped."""
        if self._compiler is None:
            return self._work._use(submits=submits)
        run = self._compiler.ready_run(submits=submits)
        with self._lock:
            if run is None:
                self._after_compile = self._ticks + 1
            elif not (submits and self._is_first_run_pending() and is_cpu(run.device)):
                return run
            self._dropped += 1
            self._ticks += 1
        return None

    def _is_first_run_pending(self) -> bool:
        """A CPU driver finishes compiling a shader in its first run, which would block a submit."""
        return any(tick == self._after_compile for tick, _, _ in self._in_flight)

    def flush(self) -> None:
        """Waits for every value in flight, and delivers it. Then waits for any compile."""
        self._deliver(wait=True)
        if self._compiler is not None:
            self._compiler.wait()

    def close(self) -> None:
        """Flushes, and completes the Observables. So does leaving a `with` block."""
        try:
            self.flush()
        finally:
            self._closed = True
            # If another thread is delivering, it completes the Observables after its last value.
            self._notify()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _deliver(self, *, wait: bool = False) -> None:
        if self._unraised is not None:
            error, self._unraised = self._unraised, None
            raise error
        # A subscriber that reads `latest` must see the value that it is being given.
        if self._deliverer == threading.get_ident():
            return
        if wait:
            for _, staging, _ in list(self._in_flight):
                staging.wait()
        with self._lock:
            while self._in_flight and self._in_flight[0][1].is_ready():
                frame, staging, layout = self._in_flight.popleft()
                self._latest = Reading(frame, self._work._collect(staging, layout))
                self._undelivered.append(self._latest)
        self._notify()

    def _notify(self) -> None:
        """One thread at a time tells the subscribers, and no other waits for it."""
        while (self._undelivered or self._closed) and self._turn.acquire(blocking=False):
            try:
                self._deliverer = threading.get_ident()
                while self._undelivered:
                    self._delivered = reading = self._undelivered.popleft()
                    self._readings.on_next(reading)
                    self._values.on_next(reading.value)
                if self._closed:
                    self._values.on_completed()
                    self._readings.on_completed()
                    return
            finally:
                self._deliverer = None
                self._turn.release()

    def _newest(self) -> Reading[R] | None:
        return self._delivered if self._deliverer == threading.get_ident() else self._latest

    def _deliver_on_loop(self) -> None:
        self._call_on_loop(self._deliver)

    def _call_on_loop(self, deliver: Callable[[], None]) -> None:
        # An exception in a loop's callback would end trio, and only be logged by the others.
        if self._unraised is None:
            try:
                deliver()
            except Exception as error:
                _log.exception("delivery failed; the stream's next call raises this again")
                self._unraised = error
