"""Sends large blocks of host memory to the GPU."""

from __future__ import annotations

import os
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._typing import Bytes
from gpureduce.gpu import _direct, _native
from gpureduce.gpu._device import kept_on
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._readback import HostBuffer

# Below this, starting threads costs more than they gain.
LEAST_STAGED_BYTES = 4 << 20
_PIECE_BYTES = 16 << 20
# One piece is being filled, one is being copied, and one is ready.
_RING_LENGTH = 3
_MOST_THREADS = 8


class _Piece(HostBuffer):
    """A buffer that the host fills, and the GPU copies from."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        usage = wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC
        super().__init__(device, _PIECE_BYTES, usage, "upload")
        self.request()

    def fill(self, data: Bytes, start: int, stop: int, memory: Bytes) -> None:
        """A method, so that a thread which outlasts a Ctrl-C keeps the mapping alive."""
        memory[start:stop] = data[start:stop]

    def send(self, data: Bytes, target: wgpu.GPUBuffer, offset: int, uploader: _Uploader) -> None:
        self.wait_until_mapped()
        memory = np.frombuffer(self._map.writable(), np.uint8, len(data))
        share = ceil_div(len(data), uploader.thread_count)
        others = []
        for start in range(share, len(data), share):
            try:
                others.append(
                    uploader.threads.submit(self.fill, data, start, start + share, memory)
                )
            except RuntimeError:  # Python is exiting, and starts no more threads.
                self.fill(data, start, start + share, memory)
        self.fill(data, 0, share, memory)
        for other in others:
            other.result()

        def encode() -> list[Any]:
            self._map.unmap()
            return [_direct.encode(self._device, (), (self.buffer, 0, target, offset, len(data)))]

        Guard(self._device, ()).submit(encode, then=self.request)


class _Uploader:
    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.thread_count = min(os.cpu_count() or 1, _MOST_THREADS)
        self.threads = ThreadPoolExecutor(_MOST_THREADS - 1, "gpureduce upload")
        # The oldest piece is first. A piece that an error interrupts is never put back.
        self.ring: deque[_Piece] = deque(maxlen=_RING_LENGTH)

    def next_piece(self, device: wgpu.GPUDevice) -> _Piece:
        with _native.submit_lock:
            if len(self.ring) == _RING_LENGTH or (self.ring and self.ring[0].is_ready()):
                return self.ring.popleft()
        return _Piece(device)


def upload_to(target: wgpu.GPUBuffer, data: Any) -> None:
    """Fills the start of a buffer of the library's own, after all that was submitted.

    `write_buffer` copies with one thread, into fresh pages each time. This copies with several,
    into a ring of mapped buffers, and waits for the GPU when the ring is full.
    """
    device = _native.device_of(target)
    uploader, data = kept_on(device, _Uploader), np.frombuffer(data, np.uint8)
    for start in range(0, len(data), _PIECE_BYTES):
        piece = uploader.next_piece(device)
        piece.send(data[start : start + _PIECE_BYTES], target, start, uploader)
        uploader.ring.append(piece)
