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
from gpureduce.runtime._bound import BoundRecording, EncodedAhead
from gpureduce.runtime._engine import Engine

# wgpu keeps a copy of each write until the GPU has taken it, so only a few may be in flight.
_WRITES_IN_FLIGHT = 2
# How many command buffers are encoded ahead at once.
_BATCH = 4

# The engine of each `Accumulate`, and the states that it folds into.
Accumulations = dict[Engine, object]
# One work's part in a submission.
Stage = tuple[Engine, BoundRecording]


class Submission:
    """The bound recording of each work in a chain, after those of the works that it reads."""

    def __init__(self, device: wgpu.GPUDevice, label: str, stages: list[Stage]):
        self.device, self.label, self.stages = device, label, stages
        self.bound = bound = stages[-1][1]
        resources: Iterable[Any] = bound.resources
        self.dispatches, self.writes = bound.dispatches, bound.writes
        self._takes_turns, self._ahead, self._repeats = bool(bound.turns), bound.ahead, 0
        if len(stages) > 1:
            recordings = [bound for _, bound in stages]
            resources = {each: None for bound in recordings for each in bound.resources}
            self.dispatches = tuple(each for bound in recordings for each in bound.dispatches)
            self.writes = tuple(each for bound in recordings for each in bound.writes)
            # A chain's command buffers refer to other works' sources, so the last work's history
            # must not keep them.
            self._takes_turns, self._ahead = (
                any(bound.turns for bound in recordings),
                EncodedAhead(),
            )
        self.guard = Guard(device, resources)
        self.accumulations: Accumulations = {}
        # The clock at which the stages were found.
        self.clock = -1
        # Works that the stages read, but that were left out because they are recorded already.
        self.omitted: list[Engine] = []

    def followed_by(self, label: str, stages: list[Stage]) -> Submission:
        """The submission of the same work's next stages, with what can be kept of this one."""
        if self.bound is stages[-1][1] and (self.label, len(self.stages)) == (label, len(stages)):
            pairs = zip(self.stages, stages, strict=True)
            if all(own[1] is other[1] for own, other in pairs):
                return self
        submission = Submission(self.device, label, stages)
        # If only the bytes of live uniforms differ, the command buffers encoded ahead still hold.
        has_same_commands = submission.dispatches == self.dispatches
        if submission.writes and has_same_commands and submission.bound.ahead is self.bound.ahead:
            submission._ahead, submission.guard = self._ahead, self.guard
        return submission

    def folded_already(self, folded: Accumulations) -> set[Engine]:
        """The Accumulates upstream that an encoder has run already, and must not run twice.

        `folded` notes what the encoder has run. The caller is about to record this submission, so
        its Accumulates are added.
        """
        own, states = self.stages[-1][0], self.accumulations
        found = {each for each in states if each is not own and folded.get(each) is states[each]}
        folded |= states
        return found

    def record(
        self,
        compute_pass: wgpu.GPUComputePassEncoder,
        stages: Sequence[Stage] | None = None,
    ) -> None:
        """Records the given stages, by default all but those that are `folded_already`."""
        dispatches: Sequence[BoundDispatch] = self.dispatches
        if stages is None and self.accumulations:
            folded = self.folded_already(_native.notes_on_encoder(compute_pass))
            stages = [stage for stage in self.stages if stage[0] not in folded]
        if stages is None or stages is self.stages:
            stages = self.stages
        else:
            dispatches = [each for _, bound in stages for each in bound.dispatches]
        for engine, bound in stages:
            engine.last_recorded = bound
        try:
            _dispatch.record(compute_pass, dispatches)
        except BaseException:
            # After a Ctrl-C, the caller may still submit the dispatches that were recorded.
            for engine, _ in stages:
                engine.forget()
            advance_clock()
            raise

    def record_pass(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Like `record`, in a compute pass of its own."""
        compute_pass = encoder.begin_compute_pass(label=self.label)
        try:
            self.record(compute_pass)
        finally:
            # After a Ctrl-C, an open pass would spoil the caller's whole encoder.
            compute_pass.end()

    def submit(self, staging: Staging | None = None) -> None:
        """With `staging`, it also starts reading the last work's result back."""
        commands = None
        if ready := self._ahead.ready.get((staging, self.label)):
            # Only one thread at a time has a staging buffer.
            commands = ready.pop()
        self._submit(
            self._take_turns() if self._takes_turns else self.dispatches, staging, commands
        )
        for engine, bound in self.stages:
            engine.last_recorded = bound

    def _submit(
        self, dispatches: Sequence[BoundDispatch], staging: Staging | None, commands: Any = None
    ) -> None:
        self.guard.submit(
            lambda: [commands or self._encode(dispatches, staging)],
            self.writes,
            staging.request if staging else None,
        )

    def encode_ahead(self, staging: Staging, *, waits: bool) -> None:
        """Encodes the next submits in advance, since a run that came twice will likely come again.

        A caller that `waits` for the GPU has idle time for one. Otherwise several are encoded at
        once, since all but the first find the driver's code in the CPU's caches.
        """
        ahead, key = self._ahead, (staging, self.label)
        count = int(ahead.has_run) if waits else _BATCH * (self._repeats >= 2 * _BATCH)
        ahead.has_run, self._repeats = True, self._repeats + 1
        if not count or ahead.ready.get(key) or self._takes_turns or not staging.is_worth_keeping:
            return
        if len(ahead.ready) > _BATCH:
            ahead.ready.clear()
        try:
            ahead.ready[key] = [self._encode(self.dispatches, staging) for _ in range(count)]
        except wgpu.GPUError:
            return  # Another thread has destroyed a source, which the next submit will say.

    def _encode(self, dispatches: Sequence[BoundDispatch], staging: Staging | None) -> Any:
        readout = self.bound.readout
        copy = (readout[0], 0, staging.buffer, 0, staging.size) if staging and readout else None
        return _direct.encode(self.device, dispatches, copy, self.label)

    def _take_turns(self) -> list[BoundDispatch]:
        """Uploads chunks and submits dispatches in turns. Gives the dispatches that are left."""
        pending: list[BoundDispatch] = []
        fences: deque[Staging] = deque()
        for _, bound in self.stages:
            if not bound.turns:
                pending += bound.dispatches
                continue
            for uploads, dispatch in zip(bound.turns, bound.dispatches, strict=True):
                if uploads and pending:
                    self._submit(pending, None)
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
