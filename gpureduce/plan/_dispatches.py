"""A recording as a step of a plan. The engine compiles and binds it, as it does a work's."""

from __future__ import annotations

from collections.abc import Iterable

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu import _direct
from gpureduce.gpu._dispatch import BoundDispatch, Slice
from gpureduce.gpu._guards import Guard
from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.plan._batch import guard_of, plan_uniforms
from gpureduce.plan._execution import Execution, Step
from gpureduce.plan._uniforms import VaryingUniform
from gpureduce.runtime._engine import bind_once
from gpureduce.runtime._recording import Dispatch, Recording


def rehearse(device: wgpu.GPUDevice, guard: Guard, dispatches: Iterable[BoundDispatch]) -> None:
    """Submits no workgroups. wgpu then checks the bindings, and a CPU driver ends its compiling."""
    idle = [each._replace(grid=(0, 0, 0)) for each in dispatches]
    guard.submit(lambda: [_direct.encode(device, idle)])


class Dispatches(Step):
    """A `VaryingUniform` among the recording's resources is bound at a dynamic offset."""

    def __init__(self, recording: Recording, cache: PipelineCache) -> None:
        device = recording.device
        given = [each for dispatch in recording.dispatches for each in dispatch.resources.values()]
        self._guard = guard_of(device, [e.buffer if type(e) is Slice else e for e in given])
        # For each dispatch, its varying uniforms in the order of their bindings.
        varying: list[list[VaryingUniform]] = []
        for number, (kernel, resources, grid) in enumerate(recording.dispatches):
            own = {name: each for name, each in resources.items() if type(each) is VaryingUniform}
            places = {name: Slice(plan_uniforms(device).buffer, 0, own[name].size) for name in own}
            kernel = kernel._replace(options=kernel.options._replace(dynamic_uniforms=(*own,)))
            recording.dispatches[number] = Dispatch(kernel, {**resources, **places}, grid)
            varying.append([*own.values()])
        try:
            self._dispatches = [*zip(bind_once(recording, cache), varying, strict=True)]
            at_zero = (each._replace(offsets=[0] * len(own)) for each, own in self._dispatches)
            rehearse(device, self._guard, at_zero)
        except wgpu.GPUValidationError as error:
            raise ArgumentError(f"the kernel's arguments do not fit it: {error}") from None

    def perform(self, execution: Execution) -> None:
        batch, known, dispatches = execution.batch, execution.known, []
        batch.uses(self._guard)
        for (pipeline, bind_group, grid, _), uniforms in self._dispatches:
            offsets = [batch.place(uniform.contents(known)) for uniform in uniforms]
            dispatches.append(BoundDispatch(pipeline, bind_group, grid, offsets))
        batch.dispatch(dispatches)
