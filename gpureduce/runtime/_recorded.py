"""Records several works in a row, so that a work which several of them read is recorded once."""

from __future__ import annotations

from typing import Any

import wgpu

from gpureduce.gpu import _native
from gpureduce.runtime._bound import BoundRecording
from gpureduce.runtime._engine import Engine
from gpureduce.runtime._node import Node, check_recorder
from gpureduce.runtime._submission import Accumulations, Stage, Submission


class Recorded:
    """What a `Sequence`, or one `Plan.run`, has recorded so far. Its engine stands for a work."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        # How many parts so far may have written to a source.
        self._writes = 0
        # What was last recorded of each work, and `_writes` at that time.
        self._last: dict[Engine, tuple[BoundRecording, int]] = {}
        # The clock at which each work was last brought up to date.
        self._updated_at: dict[Engine, int] = {}
        self._parts: set[Engine] = set()
        # Works recorded since the last write, not as parts but only because a part reads them.
        self._brought_in: set[Engine] = set()
        self._folded: Accumulations = {}

    def note_write(self) -> None:
        """Call it after a part that may have written to any source, such as a kernel."""
        self._brought_in.clear()
        self._writes += 1

    def add(self, part: Any, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        if isinstance(part, Node):
            submission = self.use(part)
            check_recorder(compute_pass, wgpu.GPUComputePassEncoder, submission.device)
            submission.guard.check()
            self._folded = _native.notes_on_encoder(compute_pass)
            submission.record(compute_pass, stages := self.missing(part, submission))
            self.stages += stages
        else:
            part.dispatches(compute_pass)
            self.note_write()

    def use(self, part: Node) -> Submission:
        """The part's submission, less the works upstream that need not be recorded again.

        Without that, each part of a long chain would walk all the parts before it.
        """
        if part._engine in self._parts or self._outdated(part):
            return part._use()
        return part._use(updated_at=self._updated_at)

    def _outdated(self, part: Node) -> set[Engine]:
        """Those of the part's `_reruns` that were recorded before a write."""
        if not self._writes:
            return set()
        engines = (node._engine for node in part._reruns())
        return {e for e in engines if e in self._last and self._last[e][1] < self._writes}

    def missing(self, part: Node, submission: Submission) -> list[Stage]:
        """The stages of a submission that must be recorded. They count as recorded from now on."""
        own, again = part._engine, self._outdated(part)
        if own in self._parts:
            # A part that comes twice runs twice, with the works upstream that are not parts.
            again.update(engine for engine, _ in submission.stages if engine not in self._parts)
        if own not in self._brought_in:
            again.add(own)
        folded, stages = submission.folded_already(self._folded), []
        for engine, bound in submission.stages:
            self._updated_at[engine] = submission.clock
            is_new = engine not in self._last or self._last[engine][0] is not bound
            if (is_new or engine in again) and engine not in folded:
                stages.append((engine, bound))
                self._last[engine] = bound, self._writes
                self._brought_in.add(engine)
        self._brought_in.discard(own)
        self._parts.add(own)
        if submission.bound.result is None:  # Only a kernel has no result.
            self.note_write()
        return stages
