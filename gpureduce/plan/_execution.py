"""One execution of a plan.

Steps are generators, so that one interpreter serves `execute` and `execute_sync`. They yield an
*event*: text to deliver, or a readback to wait for.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._errors import DeviceError, ReduceError
from gpureduce.gpu._device import check_running, kept_on
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._readback import Staging
from gpureduce.plan._batch import Batch
from gpureduce.plan._values import PlanVariable, Tic

Event = str | Staging


class Segment(NamedTuple):
    """What one `toc` measured. Numbers start at 1."""

    number: int
    seconds: float
    label: str = ""


@attrs.frozen
class PlanResult:
    """`error` is the exception that ended the plan early, or None."""

    output: str
    segments: list[Segment]
    total_seconds: float
    error: Exception | None


class Step:
    def prepare(self) -> None:
        """Builds what can be built before the clock starts."""

    def perform(self, execution: Execution) -> Iterable[Event] | None:
        """A step that needs nothing of the host just records, and returns None."""
        raise NotImplementedError


def _marker(device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
    """A word to read back, since its arrival shows that all earlier work has finished."""
    return device.create_buffer(label="marker", size=4, usage="COPY_SRC")


class Execution:
    def __init__(self, device: wgpu.GPUDevice, *, calls_back: bool) -> None:
        self.batch = Batch(device)
        self.known: dict[PlanVariable, Any] = {}
        # The time of each tic, in the order in which they last ran.
        self.tics: dict[Tic, float] = {}
        self.segments: list[Segment] = []
        self._calls_back = calls_back
        self._output: list[str] = []
        self._idle_staging: dict[int, Staging] = {}
        self._batch_in_flight: Staging | None = None
        # Whether the GPU may still be running something that was submitted.
        self._is_busy = False
        self._seconds = 0.0
        self._error: Exception | None = None

    @property
    def result(self) -> PlanResult:
        return PlanResult("".join(self._output), self.segments, self._seconds, self._error)

    def events(self, steps: Sequence[Step]) -> Iterator[Event]:
        prepare_all(steps)
        start = time.perf_counter()
        try:
            yield from self.perform(steps)
            yield from self._finish()
        except Exception as error:
            self._error = _as_library_error(error)
            # The steps before the failure still take effect, where they can.
            with contextlib.suppress(wgpu.GPUError):
                self.batch.validate()
            with contextlib.suppress(ReduceError, wgpu.GPUError):
                yield from self._finish()
        self._seconds = time.perf_counter() - start

    def perform(self, steps: Sequence[Step]) -> Iterator[Event]:
        batch = self.batch
        for step in steps:
            if (events := step.perform(self)) is not None:
                yield from events
            if batch.is_full:
                yield from self._submit_full_batch()

    def _finish(self) -> Iterator[Event]:
        if self.batch.length or self._is_busy:
            yield from self.wait()

    def _submit_full_batch(self) -> Iterator[Event]:
        """Submits, and waits for the batch before, so that the host stays one batch ahead."""
        earlier, self._batch_in_flight = self._batch_in_flight, self._request([])
        if earlier is not None:
            yield from self._receive(earlier)

    def wait(self) -> Iterator[Event]:
        """Waits until all work so far has finished."""
        yield from self.read([])

    def read(self, slices: Sequence[Slice]) -> Generator[Event, None, bytearray]:
        """The bytes of `slices`, one after another, after all work so far."""
        data = yield from self._receive(self._request(slices))
        self._is_busy = False
        return data

    def _request(self, slices: Sequence[Slice]) -> Staging:
        device = self.batch.device
        check_running(device)
        slices = slices or [Slice(kept_on(device, _marker), 0, 4)]
        size = sum(each.size for each in slices)
        staging = self._idle_staging.pop(size, None) or Staging(device, size)
        position = 0
        for each in slices:
            encoder = self.batch.encoder()
            encoder.copy_buffer_to_buffer(
                each.buffer, each.offset, staging.buffer, position, each.size
            )
            position += each.size
        self.batch.submit(staging)
        self._is_busy = True
        return staging

    def _receive(self, staging: Staging) -> Generator[Event, None, bytearray]:
        yield staging
        data = staging.take()
        self._idle_staging[staging.size] = staging
        return data

    def print(self, text: str) -> Iterator[Event]:
        # No text may follow a step that has failed.
        self.batch.validate()
        if self._calls_back and self.batch.has_unknown_resources:
            # The callback could destroy a resource that no guard knows, before the submit.
            self.batch.submit()
            self._is_busy = True
        self._output.append(text if text.endswith("\n") else text + "\n")
        yield self._output[-1]


def prepare_all(steps: Sequence[Step]) -> None:
    for step in steps:
        # A step that fails here fails again when it is performed, after the earlier output.
        with contextlib.suppress(Exception):
            step.prepare()


def _as_library_error(error: Exception) -> Exception:
    if not isinstance(error, wgpu.GPUError):
        return error
    refusal = DeviceError(f"the device refused the plan's work: {error}")
    refusal.__cause__ = error
    return refusal
