"""One run of a chain of works: recorded for the caller, or submitted here."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import wgpu

from gpureduce._reactive import advance_clock
from gpureduce.gpu import _direct, _dispatch, _native
from gpureduce.gpu._dispatch import BoundDispatch
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._readback import Staging
from gpureduce.gpu._upload import LEAST_STAGED_BYTES, upload_to
from gpureduce.runtime._engine import Engine
from gpureduce.runtime._frame import Ahead, Frame

# wgpu keeps a copy of each write until the GPU has taken it.
_WRITES_IN_FLIGHT = 2


class Run:
    """The frame of each work, after those of the works that it reads."""

    def __init__(self, device: wgpu.GPUDevice, label: str, stages: list[tuple[Engine, Frame]]):
        self.device, self.label, self.stages = device, label, stages
        self.frame = frame = stages[-1][1]
        resources: Iterable[Any] = frame.resources
        self.dispatches, self._takes_turns = frame.dispatches, bool(frame.turns)
        # A chain's must not outlive the run, since it refers to the sources of other works.
        self._ahead = frame.ahead
        if len(stages) > 1:
            frames = [frame for _, frame in stages]
            resources = {each: None for frame in frames for each in frame.resources}
            self.dispatches = tuple(each for frame in frames for each in frame.dispatches)
            self._takes_turns, self._ahead = any(frame.turns for frame in frames), Ahead()
        self.guard = Guard(device, resources)

    def is_of(self, label: str, stages: Sequence[tuple[Engine, Frame]]) -> bool:
        if self.frame is not stages[-1][1] or (self.label, len(self.stages)) != (
            label,
            len(stages),
        ):
            return False
        return all(own[1] is other[1] for own, other in zip(self.stages, stages, strict=True))

    def record(
        self,
        compute_pass: wgpu.GPUComputePassEncoder,
        stages: Sequence[tuple[Engine, Frame]] | None = None,
    ) -> None:
        """Records all of its stages, or the given ones."""
        dispatches: Sequence[BoundDispatch] = self.dispatches
        if stages is None or stages is self.stages:
            stages = self.stages
        else:
            dispatches = [each for _, frame in stages for each in frame.dispatches]
        for engine, frame in stages:
            engine.last_recorded = frame
        try:
            _dispatch.record(compute_pass, dispatches)
        except BaseException:
            # After a Ctrl-C, the caller may still submit the dispatches that were recorded.
            for engine, _ in stages:
                engine.forget()
            advance_clock()
            raise

    def submit(self, staging: Staging | None = None) -> None:
        """With `staging`, it also requests the last work's readout."""
        try:
            spare_for, commands = self._ahead.ready.pop()
        except IndexError:
            spare_for = None
        dispatches = self._take_turns() if self._takes_turns else self.dispatches
        with _native.submit_lock:
            self.guard.check()
            if spare_for != (staging, self.label):
                commands = self._encode(dispatches, staging)
            _direct.submit(self.device, commands)
            if staging is not None:
                staging.request()
        for engine, frame in self.stages:
            engine.last_recorded = frame

    def encode_ahead(self, staging: Staging) -> None:
        """Call it before waiting for `staging`. A run that came twice will likely come again."""
        ahead = self._ahead
        if ahead.has_run and staging.is_worth_keeping and not self._takes_turns:
            # If another thread has destroyed a source, the next submit is the one to say so.
            try:
                ahead.ready = [((staging, self.label), self._encode(self.dispatches, staging))]
            except wgpu.GPUError:
                return
        ahead.has_run = True

    def _encode(self, dispatches: Sequence[BoundDispatch], staging: Staging | None) -> Any:
        readout = self.frame.readout
        copy = (readout[0], 0, staging.buffer, 0, staging.size) if staging and readout else None
        return _direct.encode(self.device, dispatches, copy, self.label)

    def _take_turns(self) -> list[BoundDispatch]:
        """Submits all that must come before an upload. Gives the dispatches that are left."""
        pending: list[BoundDispatch] = []
        fences: deque[Staging] = deque()
        for _, frame in self.stages:
            if not frame.turns:
                pending += frame.dispatches
                continue
            for uploads, dispatch in zip(frame.turns, frame.dispatches, strict=True):
                if uploads and pending:
                    with _native.submit_lock:
                        self.guard.check()
                        _direct.submit(self.device, self._encode(pending, None))
                    pending = []
                for upload, buffer in uploads:
                    if upload.size >= LEAST_STAGED_BYTES:
                        upload_to(buffer, upload.read())
                    else:
                        self._write(buffer, upload.read(), fences)
                pending.append(dispatch)
        return pending

    def _write(self, buffer: wgpu.GPUBuffer, data: Any, fences: deque[Staging]) -> None:
        if len(fences) >= _WRITES_IN_FLIGHT:
            fence = fences.popleft()
            fence.take()
        else:
            fence = Staging(self.device, 4)
        self.device.queue.write_buffer(buffer, 0, data)
        # Reading a word back shows that the write before it is done.
        fence.copy_from(buffer)
        fences.append(fence)
