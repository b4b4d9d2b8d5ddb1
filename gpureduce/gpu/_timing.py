"""Times recorded work."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import wgpu

from gpureduce.gpu import _native
from gpureduce.gpu._device import kept_on
from gpureduce.gpu._readback import Staging

Recorder = Callable[[wgpu.GPUComputePassEncoder], object]


class _Timestamps:
    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.are_sound = "timestamp-query" in device.features


def uses_timestamps(device: wgpu.GPUDevice) -> bool:
    """False for good once timestamps have failed, so that all later times share a clock."""
    return kept_on(device, _Timestamps).are_sound


class Stopwatch:
    """Uses the GPU's timestamps while they are sound, else the host's clock around a wait."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        usage = wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC
        self._ticks = device.create_buffer(label="timestamps", size=16, usage=usage)
        self._staging = Staging(device, 16)
        self._queries = None
        if uses_timestamps(device):
            self._queries = device.create_query_set(type="timestamp", count=2)

    def seconds(self, *passes: Recorder) -> float:
        """From the start of the first compute pass to the end of the last. Passes may run twice."""
        if not uses_timestamps(self._device):
            self._queries = None
        encoder = self._device.create_command_encoder()
        for number, record in enumerate(passes):
            writes = self._timestamp_writes(number == 0, number == len(passes) - 1)
            compute_pass = encoder.begin_compute_pass(timestamp_writes=writes)
            record(compute_pass)
            compute_pass.end()
        if self._queries is None:
            self._finish(self._device.create_command_encoder())
            start = time.perf_counter()
            self._finish(encoder)
            return time.perf_counter() - start
        encoder.resolve_query_set(self._queries, 0, 2, self._ticks, 0)
        begin, end = np.frombuffer(self._finish(encoder), np.uint64).tolist()
        # Metal can leave either timestamp zero.
        if not 0 < begin < end:
            kept_on(self._device, _Timestamps).are_sound = False
            return self.seconds(*passes)
        return float(end - begin) * _native.timestamp_period(self._device) * 1e-9

    def _timestamp_writes(self, begins: bool, ends: bool) -> dict[str, object] | None:
        if self._queries is None or not (begins or ends):
            return None
        begin = {"beginning_of_pass_write_index": 0} if begins else {}
        return {
            "query_set": self._queries,
            **begin,
            **({"end_of_pass_write_index": 1} if ends else {}),
        }

    def _finish(self, encoder: wgpu.GPUCommandEncoder) -> bytearray:
        self._staging.submit(encoder, self._ticks)
        return self._staging.take()
