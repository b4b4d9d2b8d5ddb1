"""Several pieces of work, recorded as one."""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Protocol

import wgpu

from gpureduce._errors import ArgumentTypeError, ReduceError
from gpureduce._reactive import now
from gpureduce.runtime._compiling import off_the_loop
from gpureduce.runtime._node import Node, check_recorder, compiler_of
from gpureduce.runtime._recorded import Recorded
from gpureduce.runtime._submission import Submission


class _HasCommands(Protocol):
    def commands(self, encoder: Any, /) -> object: ...


class _HasDispatches(Protocol):
    def dispatches(self, compute_pass: Any, /) -> object: ...


def fits_in_a_pass(part: Any) -> bool:
    return callable(getattr(part, "dispatches", None))


def check_recordable(part: Any) -> None:
    if not fits_in_a_pass(part) and not callable(getattr(part, "commands", None)):
        raise ArgumentTypeError(
            f"{part!r} has neither commands(encoder) nor dispatches(compute_pass), "
            "so it cannot be recorded"
        )


class Sequence:
    """Records several works, kernels or objects of your own in order, as one.

    Neighbours that have `dispatches` share one compute pass, which is cheaper than a pass each. A
    part that is listed twice runs twice. A work that the sequence has recorded is not recorded
    again for a later part that reads it, even if a kernel has changed its source in between. The
    exception is a histogram's `range`.

    If a part raises, the parts before it stay recorded, and the encoder can still be submitted.

    Args:
        *parts: Any objects that have `commands(encoder)` or `dispatches(compute_pass)`.

    Examples:
        >>> values = gr.asarray(np.float32([3, 1, 4]))
        >>> total, peak = gr.ReduceBuffer(values, ops.sum), gr.ReduceBuffer(values, ops.max)
        >>> encoder = total.device.create_command_encoder()
        >>> gr.Sequence(total, peak).commands(encoder)
        >>> total.device.queue.submit([encoder.finish()])
        >>> print(total.read_sync(), peak.read_sync())
        8.0 4.0
    """

    def __init__(self, *parts: _HasCommands | _HasDispatches) -> None:
        self._parts: list[Any] = []
        for part in parts:
            check_recordable(part)
            self._parts += part._parts if isinstance(part, Sequence) else [part]
        # To replay: the reactive clock at the last recording, that recording as one submission,
        # and the submission of each part.
        self._last: tuple[int, Submission, list[weakref.ref[Submission]]] | None = None

    def _remember(self, recorded: Recorded, started: int) -> None:
        """Keeps the recording to replay, if only setting a property can change it."""
        uses = [part._last_use if isinstance(part, Node) else None for part in self._parts]
        runs = [use[1] for use in uses if use and use[0] == started]
        # Whether an Accumulate is recorded depends on what the encoder holds already.
        if (
            not recorded.stages
            or len(runs) < len(uses)
            or any(submission.accumulations for submission in runs)
        ):
            return
        sequence = weakref.ref(self)

        def forget(_: object) -> None:
            # A part that has changed, or was destroyed, must be able to free its GPU objects.
            if alive := sequence():
                alive._last = None

        whole = Submission(runs[0].device, "", recorded.stages)
        self._last = started, whole, [weakref.ref(submission, forget) for submission in runs]

    def _unchanged(self, recorder: Any, kind: type) -> Submission | None:
        """The submission to replay. None if a part would raise, so that earlier parts record."""
        last = self._last
        if last is None or last[0] != now():
            self._last = None
            return None
        try:
            check_recorder(recorder, kind, last[1].device)
            last[1].guard.check()
        except ReduceError:
            return None
        return last[1]

    def prepare_sync(self) -> None:
        """Compiles the shaders that its works and kernels need, side by side. It runs nothing."""
        compiler_of(part for part in self._parts if isinstance(part, Node))()

    async def prepare(self) -> None:
        """Like `prepare_sync`, but on another thread, so that the event loop keeps running."""
        await off_the_loop(compiler_of(part for part in self._parts if isinstance(part, Node)))

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Records the parts. It never submits or waits.

        Args:
            encoder: Your command encoder, which you submit.
        """
        if whole := self._unchanged(encoder, wgpu.GPUCommandEncoder):
            whole.record_pass(encoder)
            return
        check_recorder(encoder, wgpu.GPUCommandEncoder)
        recorded, started = Recorded(), now()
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
        self._remember(recorded, started)

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        """Records the parts into a compute pass. Each part must have `dispatches`.

        Args:
            compute_pass: Your compute pass. Its pipeline and bind group 0 are replaced.
        """
        if whole := self._unchanged(compute_pass, wgpu.GPUComputePassEncoder):
            whole.record(compute_pass)
            return
        for part in self._parts:
            if not fits_in_a_pass(part):
                raise ArgumentTypeError(
                    f"{part!r} cannot record into a compute pass; use commands(encoder) instead"
                )
        recorded, started = Recorded(), now()
        for part in self._parts:
            recorded.add(part, compute_pass)
        self._remember(recorded, started)
