"""Steps that run works and the user's own objects, or that follow the outputs of works."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._device import is_cpu
from gpureduce.gpu._guards import Guard, Resource
from gpureduce.plan._batch import Batch
from gpureduce.plan._dispatches import rehearse
from gpureduce.plan._execution import Event, Execution, Step, prepare_all
from gpureduce.runtime._array import Array
from gpureduce.runtime._node import Node
from gpureduce.runtime._recorded import Recorded
from gpureduce.runtime._sequence import fits_in_a_pass
from gpureduce.runtime._submission import Submission


def check_same_device(part: Any, device: wgpu.GPUDevice) -> None:
    if part.device is not device:
        raise ArgumentError(
            f"{part!r} works on another device than the plan; make the plan with Plan(its .device)"
        )


def checked_for(batch: Batch, node: Node, submission: Submission) -> Submission:
    """Has the batch guard the submission's resources, and gives the submission back."""
    check_same_device(node, batch.device)
    batch.uses(submission.guard)
    return submission


class RunParts(Step):
    """Like a `Sequence`. `guard` has the resources that the user named for objects of their own."""

    def __init__(
        self, parts: Sequence[Any], device: wgpu.GPUDevice, guard: Guard | None = None
    ) -> None:
        self._parts, self._device, self._guard = parts, device, guard
        self._rehearsed: set[wgpu.GPUComputePipeline] = set()

    def prepare(self) -> None:
        recorded, dispatches, resources = Recorded(), {}, set[Resource]()
        for part in self._parts:
            if isinstance(part, Node):
                submission = recorded.use(part)
                check_same_device(part, self._device)
                recorded.missing(part, submission)
                dispatches.update({each.pipeline: each for each in submission.dispatches})
                resources.update(submission.guard.resources)
        # A CPU driver compiles at a pipeline's first dispatch, which the timers should not count.
        if is_cpu(self._device) and (new := dispatches.keys() - self._rehearsed):
            rehearse(self._device, Guard(self._device, resources), map(dispatches.__getitem__, new))
            self._rehearsed = set(dispatches)

    def perform(self, execution: Execution) -> None:
        batch, recorded = execution.batch, Recorded()
        for part in self._parts:
            if isinstance(part, Node):
                submission = checked_for(batch, part, recorded.use(part))
                submission.record(batch.compute_pass(), recorded.missing(part, submission))
                continue
            if self._guard is not None:
                batch.uses(self._guard)
            batch.has_unknown_resources = True
            if fits_in_a_pass(part):
                part.dispatches(batch.compute_pass())
            else:
                part.commands(batch.watched_encoder())
            recorded.note_write()


class Following(Step):
    """The steps that `build` makes from the views of arrays, made again when a view changes."""

    def __init__(
        self, device: wgpu.GPUDevice, arrays: Sequence[Array], build: Callable[[], list[Step]]
    ) -> None:
        if any(array._device is not device for array in arrays):
            raise ArgumentError("an array belongs to another device than the plan")
        self._arrays, self._build = arrays, build
        self._views = [array._current() for array in arrays]
        self.steps = build()

    def _current_steps(self) -> list[Step]:
        if (views := [array._view() for array in self._arrays]) != self._views:
            self.steps, self._views = self._build(), views
        return self.steps

    def prepare(self) -> None:
        prepare_all(self._current_steps())

    def perform(self, execution: Execution) -> Iterator[Event]:
        return execution.perform(self._current_steps())
