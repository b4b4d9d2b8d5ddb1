"""Brings a buffer's bytes to the host: by waiting, by awaiting, or by looking now and then."""

from __future__ import annotations

import atexit
import contextlib
import threading
import time
from collections.abc import Callable

import wgpu

from gpureduce._errors import DeviceError
from gpureduce.gpu import _direct, _native
from gpureduce.gpu._device import check_running
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._loop_limit import alarm_of
from gpureduce.gpu._loops import running_loop

# Most reductions end within this, and a sleep would overshoot them.
_SPIN_SECONDS = 500e-6
# An await polls for this long before the watcher thread takes over, which takes as long to wake.
_LOOP_SPIN_SECONDS = 150e-6
_LONGEST_NAP_SECONDS = 1e-3
_LARGEST_KEPT_STAGING = 1 << 20


def _nap(waited: float) -> None:
    """Sleeps in Python, where Ctrl-C works, for a small part of the time already waited."""
    time.sleep(min(waited / 8, _LONGEST_NAP_SECONDS))


class HostBuffer:
    """A mappable buffer, which the host and the GPU use in turns."""

    def __init__(self, device: wgpu.GPUDevice, size: int, usage: int, label: str) -> None:
        check_running(device)
        self.size = size
        self.buffer = _direct.create_buffer(device, size, usage, label)
        self._device = device
        self._map = _native.BufferMap(self.buffer)

    def request(self) -> None:
        """Starts mapping the buffer. Call it after the submit that uses the buffer."""
        self._map.start()

    def is_ready(self) -> bool:
        if self._map.status is None:
            check_running(self._device)
            _native.poll(self._device)
        return self._map.status is not None

    def wait(self) -> None:
        start = time.perf_counter()
        while not self.is_ready():
            if (waited := time.perf_counter() - start) > _SPIN_SECONDS:
                _nap(waited)

    def wait_until_mapped(self) -> None:
        if self._map.status is None:
            self.wait()
        check_running(self._device)
        if self._map.status != _native.MAPPED:
            raise DeviceError("a buffer could not be mapped; the device may have been lost")


class Staging(HostBuffer):
    """A buffer that the host can read, reusable after each `take`."""

    def __init__(self, device: wgpu.GPUDevice, size: int) -> None:
        usage = wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST
        super().__init__(device, size, usage, "readback")
        self.is_worth_keeping = size <= _LARGEST_KEPT_STAGING
        self._cuts_reported = 0
        self._alarm_staging: Staging | None = None

    def request(self) -> None:
        super().request()
        if alarm := alarm_of(self._device):
            self._cuts_reported = alarm.reported

    def submit(self, encoder: wgpu.GPUCommandEncoder, source: wgpu.GPUBuffer) -> None:
        """Ends the encoder with a copy from `source`, submits it and requests the bytes."""
        encoder.copy_buffer_to_buffer(source, 0, self.buffer, 0, self.size)
        Guard(self._device, [source]).submit(lambda: [_direct.finish(encoder)], then=self.request)

    def copy_from(self, source: wgpu.GPUBuffer, offset: int = 0) -> None:
        """Submits a copy, and requests the bytes."""
        device, copy = self._device, (source, offset, self.buffer, 0, self.size)
        guard = Guard(device, [source])
        guard.submit(lambda: [_direct.encode(device, (), copy)], then=self.request)

    async def wait_async(self) -> None:
        loop = running_loop()
        if loop is None or loop.new_event is None:
            self.wait()
            return
        if loop.sleep:
            # The loop gets a turn however soon the bytes come, so that no task starves another.
            end = time.perf_counter() + _LOOP_SPIN_SECONDS
            await loop.sleep(0)
            while not self.is_ready() and time.perf_counter() < end:
                pass
        if not self.is_ready():
            ready = loop.new_event()
            self.call_when_ready(ready.set)
            await ready.wait()

    def call_when_ready(self, callback: Callable[[], object]) -> None:
        """Calls back on the running event loop. With no loop, it does nothing."""
        if loop := running_loop():
            _watcher.watch(self, lambda: loop.call_soon(callback))

    def take(self) -> bytearray:
        """The bytes, waiting for them if need be."""
        data = self._take()
        if alarm := alarm_of(self._device):
            self._alarm_staging = staging = self._alarm_staging or Staging(self._device, 4)
            staging.copy_from(alarm.buffer)
            alarm.check(int.from_bytes(staging._take(), "little"), self._cuts_reported)
        return data

    def _take(self) -> bytearray:
        self.wait_until_mapped()
        return self._map.take()


class CountedStaging(Staging):
    """For a large buffer that ends with the count of its rows that are filled.

    `buffer` is a copy on the GPU. The count is read back first, and then only the filled rows.
    """

    def __init__(self, device: wgpu.GPUDevice, size: int, row_bytes: int) -> None:
        check_running(device)
        usage = wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
        self.buffer = _direct.create_buffer(device, size, usage, "readback")
        self.size, self.is_worth_keeping = size, False
        self._device, self._row_bytes, self._lock = device, row_bytes, threading.RLock()
        self._step, self._count = Staging(device, 4), b""

    def request(self) -> None:
        self._step.copy_from(self.buffer, self.size - 4)

    def is_ready(self) -> bool:
        with self._lock:
            if not self._count and self._step.is_ready():
                count = bytes(self._step.take())
                size = int.from_bytes(count, "little") * self._row_bytes
                self._step = Staging(self._device, min(size + -size % 4 + 4, self.size))
                self._step.copy_from(self.buffer)
                self._count = count
            return bool(self._count) and self._step.is_ready()

    def take(self) -> bytearray:
        """The filled rows, with their count in the last word."""
        self.wait()
        data = self._step.take()
        data[-4:] = self._count
        return data


def staging_for(device: wgpu.GPUDevice, size: int, row_bytes: int = 0) -> Staging:
    """Give `row_bytes` for a buffer that ends with the count of its filled rows."""
    if row_bytes and size > _LARGEST_KEPT_STAGING:
        return CountedStaging(device, size, row_bytes)
    return Staging(device, size)


class StagingPool:
    """Keeps small, idle staging buffers of one device for as long as their size is asked for."""

    def __init__(self) -> None:
        self._idle: list[Staging] = []

    def __len__(self) -> int:
        return len(self._idle)

    def get(self, device: wgpu.GPUDevice, size: int, row_bytes: int) -> Staging:
        try:
            while (staging := self._idle.pop()).size != size:
                pass
        except IndexError:
            return staging_for(device, size, row_bytes)
        return staging

    def put(self, staging: Staging) -> None:
        if staging.is_worth_keeping:
            self._idle.append(staging)

    def clear(self) -> None:
        self._idle.clear()


def read_buffer(buffer: wgpu.GPUBuffer, offset: int = 0, size: int | None = None) -> bytearray:
    """Whole words of a buffer, by default all of it, after all work submitted so far."""
    staging = Staging(_native.device_of(buffer), buffer.size if size is None else size)
    staging.copy_from(buffer, offset)
    return staging.take()


class _Watcher:
    """Polls on behalf of event loops, in a thread that sleeps while nothing is awaited."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Staging, Callable[[], object]]] = []
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._since = 0.0
        self._stopping = False

    def watch(self, staging: Staging, wake: Callable[[], object]) -> None:
        with self._changed:
            self._waiting.append((staging, wake))
            self._since = time.perf_counter()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="gpureduce", daemon=True)
                self._thread.start()
                # A daemon thread that is inside the driver at exit can crash the process.
                atexit.register(self._stop)
            self._changed.notify()

    def _stop(self) -> None:
        self._stopping = True
        if self._thread is not None and self._thread.is_alive():
            with self._changed:
                self._changed.notify()
            self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
            if self._wake_the_ready():
                _nap(time.perf_counter() - self._since)

    def _wake_the_ready(self) -> bool:
        """Returns whether any readback is still in flight."""
        with self._changed:
            watched, self._waiting = self._waiting, []
        unready = []
        for staging, wake in watched:
            # If the device is gone, the task that wakes gets that error from `take`.
            with contextlib.suppress(DeviceError):
                if not staging.is_ready():
                    unready.append((staging, wake))
                    continue
            wake()
        with self._changed:
            self._waiting[:0] = unready
        return bool(unready)


_watcher = _Watcher()
