"""One run of a chain of works: recorded for the caller, or submitted here."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence

import wgpu

from gpureduce._reactive import advance_clock
from gpureduce.gpu import _dispatch, _native
from gpureduce.gpu._dispatch import BoundDispatch
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._readback import Staging
from gpureduce.runtime._engine import Engine, Frame

# wgpu keeps a copy of each write until the GPU has taken it.
_WRITES_IN_FLIGHT = 2


class Run:
    """The frame of each work, after those of the works that it reads."""

    def __init__(self, device: wgpu.GPUDevice, label: str, stages: Sequence[tuple[Engine, Frame]]):
        self.device, self.label, self.stages = device, label, stages
        self.frame = stages[-1][1]
        self.guard = Guard(device, {each: None for _, f in stages for each in f.resources})

    @property
    def dispatches(self) -> list[BoundDispatch]:
        return [dispatch for _, frame in self.stages for dispatch in frame.dispatches]

    def record(
        self,
        compute_pass: wgpu.GPUComputePassEncoder,
        stages: Iterable[tuple[Engine, Frame]] | None = None,
    ) -> None:
        """Records all of its stages, or the given ones."""
        for engine, frame in self.stages if stages is None else stages:
            engine.last_recorded = frame
            try:
                _dispatch.record(compute_pass, frame.dispatches)
            except BaseException:
                # After a Ctrl-C, the caller may still submit the dispatches that were recorded.
                engine.forget()
                advance_clock()
                raise

    def submit(self, staging: Staging | None = None) -> None:
        """With `staging`, it also requests the last work's readout."""
        pending: list[BoundDispatch] = []
        fences: deque[Staging] = deque()
        for _, frame in self.stages:
            if not frame.turns:
                pending += frame.dispatches
                continue
            for uploads, dispatch in zip(frame.turns, frame.dispatches, strict=True):
                if uploads and pending:
                    # Reading a word back shows that the writes before it are done.
                    fences.append(Staging(self.device, 4))
                    self._submit(pending, fences[-1], uploads[0][1])
                    pending = []
                if len(fences) >= _WRITES_IN_FLIGHT:
                    fences.popleft().take()
                for upload, buffer in uploads:
                    self.device.queue.write_buffer(buffer, 0, upload.read())
                pending.append(dispatch)
        self._submit(pending, staging, self.frame.readout and self.frame.readout[0])
        for engine, frame in self.stages:
            engine.last_recorded = frame

    def _submit(
        self, dispatches: list[BoundDispatch], staging: Staging | None, read: wgpu.GPUBuffer | None
    ) -> None:
        with _native.submit_lock:
            self.guard.check()
            encoder = self.device.create_command_encoder()
            _dispatch.record_pass(encoder, dispatches, self.label)
            if staging is None:
                self.device.queue.submit([encoder.finish()])
            else:
                staging.submit(encoder, read)
