"""Per-frame readback that never waits for the GPU."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import reactivex
from reactivex.subject import Subject

from gpureduce._checks import integer
from gpureduce._errors import ReduceError
from gpureduce.gpu._readback import Staging
from gpureduce.reducers._results import Layout

if TYPE_CHECKING:
    from gpureduce.reducers._work import Work

Readback = tuple[Staging, Layout]

_log = logging.getLogger("gpureduce")


class Reading(NamedTuple):
    """A value, and the number of the tick that requested it, from 0."""

    frame: int
    value: Any


class Stream:
    """Reads a reducer's result once a frame.

    Values are delivered in order: during `tick` and `flush`, when `latest` is read, and, under an
    event loop, as soon as they arrive. A tick that finds `max_in_flight` readbacks still on their
    way requests none, and counts in `dropped`.
    """

    def __init__(self, work: Work, max_in_flight: int) -> None:
        self._work = work
        self._max_in_flight: int = integer(1)(max_in_flight, "max_in_flight")
        self._in_flight: deque[tuple[int, Staging, Layout]] = deque()
        self._lock = threading.RLock()
        self._values: Subject[Any] = Subject()
        self._readings: Subject[Reading] = Subject()
        self._latest: Reading | None = None
        self._ticks = 0
        self._dropped = 0
        self._delivering = False
        self._closed = False
        self._unraised: Exception | None = None

    @property
    def values(self) -> reactivex.Observable[Any]:
        return self._values

    @property
    def readings(self) -> reactivex.Observable[Reading]:
        """The values, each with its frame number."""
        return self._readings

    @property
    def latest(self) -> Any:
        """The newest value that has arrived, or None."""
        self._deliver()
        return None if self._latest is None else self._latest.value

    @property
    def latest_frame(self) -> int | None:
        """The frame number of the value last delivered."""
        return None if self._latest is None else self._latest.frame

    @property
    def dropped(self) -> int:
        return self._dropped

    def tick(self, run: bool = True) -> None:
        """Runs the reducer and requests its result.

        With `run=False` it only requests: call it after submitting an encoder that ran the reducer.
        """
        with self._lock:
            if self._closed:
                raise ReduceError("the stream is closed; get a new one from stream()")
            self._deliver()
            work = self._work
            if len(self._in_flight) >= self._max_in_flight:
                if run:
                    work._run()
                self._dropped += 1
            elif readback := work._run_and_request() if run else work._request_recorded():
                self._in_flight.append((self._ticks, *readback))
                readback[0].call_when_ready(self._deliver_on_loop)
            self._ticks += 1

    def flush(self) -> None:
        """Waits for every value in flight, and delivers it."""
        self._deliver(wait=True)

    def close(self) -> None:
        """Delivers what is in flight, and completes the observables."""
        with self._lock:
            try:
                self.flush()
            finally:
                self._closed = True
                self._values.on_completed()
                self._readings.on_completed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _deliver(self, *, wait: bool = False) -> None:
        with self._lock:
            if self._unraised is not None:
                error, self._unraised = self._unraised, None
                raise error
            # A subscriber that reads `latest` must not start the next delivery before its own ends.
            if self._delivering:
                return
            self._delivering = True
            try:
                while self._in_flight and (wait or self._in_flight[0][1].is_ready()):
                    self._in_flight[0][1].wait()
                    frame, staging, layout = self._in_flight.popleft()
                    self._latest = reading = Reading(frame, self._work._collect(staging, layout))
                    self._readings.on_next(reading)
                    self._values.on_next(reading.value)
            finally:
                self._delivering = False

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
