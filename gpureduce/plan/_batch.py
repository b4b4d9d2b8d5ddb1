"""The work that a plan has recorded and not yet submitted."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import wgpu

from gpureduce.gpu import _native
from gpureduce.gpu._device import check_running
from gpureduce.gpu._dispatch import Grid
from gpureduce.gpu._guards import Guard, check_device
from gpureduce.plan._uniforms import UniformPages

_ENCODER_COPIES = (
    "clear_buffer",
    "copy_buffer_to_buffer",
    "copy_buffer_to_texture",
    "copy_texture_to_buffer",
    "copy_texture_to_texture",
    "resolve_query_set",
)


def guard_of(device: wgpu.GPUDevice, given: Iterable[Any]) -> Guard:
    """For the buffers and textures among `given`, which must be this device's."""
    found = [each.texture if isinstance(each, wgpu.GPUTextureView) else each for each in given]
    resources = [each for each in found if isinstance(each, wgpu.GPUBuffer | wgpu.GPUTexture)]
    for resource in resources:
        check_device(resource, device)
    return Guard(device, resources)


class Batch:
    """Streams commands into one encoder, and dispatches into one pass, until `submit`."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        self.uniforms = UniformPages(device)
        # How many commands have been recorded.
        self.length = 0
        # Whether some came from an object whose resources are not all known.
        self.has_unknown_resources = False
        self._guards: set[Guard] = set()
        self._finished: list[wgpu.GPUCommandBuffer] = []
        self._encoder: wgpu.GPUCommandEncoder | None = None
        self._pass: wgpu.GPUComputePassEncoder | None = None
        self._pipeline: wgpu.GPUComputePipeline | None = None

    def uses(self, guard: Guard) -> None:
        """Checks now, to fail at the step concerned, and again just before the submit."""
        if guard not in self._guards:
            guard.check()
            self._guards.add(guard)

    def encoder(self) -> wgpu.GPUCommandEncoder:
        """For one command outside any pass."""
        self._end_pass()
        self.length += 1
        if self._encoder is None:
            check_running(self.device)
            self._encoder = self.device.create_command_encoder(label="plan")
        return self._encoder

    def compute_pass(self) -> wgpu.GPUComputePassEncoder:
        """For dispatches that set their own pipeline."""
        self._pipeline = None
        self.length += 1
        if self._pass is None:
            self._pass = self.encoder().begin_compute_pass(label="plan")
        return self._pass

    def dispatch(
        self,
        pipeline: wgpu.GPUComputePipeline,
        bind_group: wgpu.GPUBindGroup,
        offsets: list[int],
        grid: Grid,
    ) -> None:
        if pipeline is self._pipeline:
            self.length += 1
        else:
            self.compute_pass().set_pipeline(pipeline)
            self._pipeline = pipeline
        _native.dispatch_at(self._pass, bind_group, offsets, grid)

    def watched_encoder(self) -> wgpu.GPUCommandEncoder:
        """For another's code. The resources of the copies that it records are guarded too."""
        encoder = self.encoder()
        if _ENCODER_COPIES[0] not in vars(encoder):
            vars(encoder).update({n: self._watched(getattr(encoder, n)) for n in _ENCODER_COPIES})
        return encoder

    def _watched(self, method: Callable[..., None]) -> Callable[..., None]:
        def call(*args: Any, **named: Any) -> None:
            given = [*args, *named.values()]
            # A copy with a texture names each side in a mapping.
            given += [v for side in given if hasattr(side, "values") for v in side.values()]
            self.uses(guard_of(self.device, given))
            method(*args, **named)

        return call

    def _end_pass(self) -> None:
        compute_pass, self._pass, self._pipeline = self._pass, None, None
        if compute_pass is not None:
            compute_pass.end()

    def validate(self) -> None:
        """Raises if what was recorded is invalid: wgpu tells only when an encoder is finished."""
        encoder, self._encoder = self._encoder, None
        if encoder is not None:
            self._end_pass()
            for name in _ENCODER_COPIES:
                vars(encoder).pop(name, None)
            self._finished.append(encoder.finish())

    def submit(self) -> None:
        self.validate()
        finished, guards = self._finished, self._guards
        self._finished, self._guards, self.length = [], set(), 0
        self.has_unknown_resources = False
        if finished:
            check_running(self.device)
            self.uniforms.close()
            with _native.submit_lock:
                for guard in guards:
                    guard.check()
                self.device.queue.submit(finished)
