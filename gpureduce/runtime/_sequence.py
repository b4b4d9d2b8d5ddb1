"""Several pieces of work, recorded as one."""

from __future__ import annotations

import itertools
from typing import Any

import wgpu

from gpureduce._errors import ArgumentTypeError
from gpureduce.runtime._engine import Engine, Frame
from gpureduce.runtime._node import Node, check_recorder
from gpureduce.runtime._run import Run


def fits_in_a_pass(part: Any) -> bool:
    return callable(getattr(part, "dispatches", None))


def check_recordable(part: Any) -> None:
    if not fits_in_a_pass(part) and not callable(getattr(part, "commands", None)):
        raise ArgumentTypeError(
            f"{part!r} has neither commands(encoder) nor dispatches(compute_pass), "
            "so it cannot be recorded"
        )


class Recorded:
    """What has been recorded so far, to tell which works upstream of a part still have to be."""

    def __init__(self) -> None:
        self._frames: dict[Engine, Frame] = {}
        # Those that were recorded only because another reads them, since anything was last written.
        self._unasked: set[Engine] = set()
        self._asked: set[Engine] = set()
        self._before_a_write: set[Engine] = set()

    def note_write(self) -> None:
        """After a part that may have changed any source."""
        self._unasked.clear()
        self._before_a_write = set(self._frames)

    def add(self, part: Any, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        if isinstance(part, Node):
            run = part._checked_use(compute_pass, wgpu.GPUComputePassEncoder)
            run.record(compute_pass, self.missing(part, run))
        else:
            part.dispatches(compute_pass)
            self.note_write()

    def missing(self, part: Node, run: Run) -> list[tuple[Engine, Frame]]:
        """The stages of a part's run that must be recorded. They count as recorded from now on."""
        own = part._engine
        # A part that comes again runs again, with all that only it had brought in.
        again = {e for e, _ in run.stages if e not in self._asked} if own in self._asked else set()
        if own not in self._unasked:
            again.add(own)
        again |= {node._engine for node in part._reruns()} & self._before_a_write
        stages = [(e, f) for e, f in run.stages if e in again or self._frames.get(e) is not f]
        self._frames.update(stages)
        self._before_a_write -= {engine for engine, _ in stages}
        self._unasked = (self._unasked | {engine for engine, _ in stages}) - {own}
        self._asked.add(own)
        if run.frame.result is None:  # A kernel.
            self.note_write()
        return stages


class Sequence:
    """Records its parts in order. Neighbours that have `dispatches` share one compute pass.

    A work that several parts read is recorded once.

    If a part raises, those before it stay recorded, and the encoder can still be submitted.
    """

    def __init__(self, *parts: Any) -> None:
        self._parts: list[Any] = []
        for part in parts:
            check_recordable(part)
            self._parts += part._parts if isinstance(part, Sequence) else [part]

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        check_recorder(encoder, wgpu.GPUCommandEncoder)
        recorded = Recorded()
        for shares_a_pass, parts in itertools.groupby(self._parts, fits_in_a_pass):
            if not shares_a_pass:
                for part in parts:
                    part.commands(encoder)
                    recorded.note_write()
                continue
            compute_pass = encoder.begin_compute_pass()
            try:
                for part in parts:
                    recorded.add(part, compute_pass)
            finally:
                # An open pass would spoil the caller's whole encoder.
                compute_pass.end()

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        for part in self._parts:
            if not fits_in_a_pass(part):
                raise ArgumentTypeError(
                    f"{part!r} cannot record into a compute pass; use commands(encoder) instead"
                )
        recorded = Recorded()
        for part in self._parts:
            recorded.add(part, compute_pass)
