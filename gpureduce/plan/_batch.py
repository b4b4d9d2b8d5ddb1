"""The work that a plan has recorded and not yet submitted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import wgpu

from gpureduce.gpu import _direct
from gpureduce.gpu._device import check_running, kept_on
from gpureduce.gpu._dispatch import BoundDispatch, record
from gpureduce.gpu._guards import Guard, check_device
from gpureduce.gpu._readback import Staging
from gpureduce.gpu._uniforms import LiveUniforms, uniform_alignment

# Bounds the memory that unsubmitted commands take, and the time for which one submit holds the GPU.
LONGEST_BATCH = 8192
# A batch is full once its uniforms take half of this, which leaves room for any one step.
_UNIFORM_BYTES = 2 << 20
_ENCODER_COPIES = (
    "clear_buffer",
    "copy_buffer_to_buffer",
    "copy_buffer_to_texture",
    "copy_texture_to_buffer",
    "copy_texture_to_texture",
    "resolve_query_set",
)


def guard_of(device: wgpu.GPUDevice, given: Iterable[Any]) -> Guard:
    """A guard for the buffers and textures among `given`, which must be this device's."""
    found = [each.texture if isinstance(each, wgpu.GPUTextureView) else each for each in given]
    resources = [each for each in found if isinstance(each, wgpu.GPUBuffer | wgpu.GPUTexture)]
    for resource in resources:
        check_device(resource, device)
    return Guard(device, resources)


def _new_uniforms(device: wgpu.GPUDevice) -> LiveUniforms:
    return LiveUniforms(device, _UNIFORM_BYTES)


def plan_uniforms(device: wgpu.GPUDevice) -> LiveUniforms:
    """Holds the uniforms that change from one run of a step to the next, a batch at a time."""
    return kept_on(device, _new_uniforms)


class Batch:
    """Streams commands into one encoder, and dispatches into one pass, until `submit`."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device = device
        # How many commands have been recorded.
        self.length = 0
        # Whether some commands came from an object of the user's, whose bind groups are hidden.
        self.has_unknown_resources = False
        self._guards: set[Guard] = set()
        self._uniforms, self._alignment = bytearray(), uniform_alignment(device)
        self._finished: list[Any] = []
        self._encoder: wgpu.GPUCommandEncoder | None = None
        self._pass: wgpu.GPUComputePassEncoder | None = None
        # Dispatches wait here until another command comes, since recording many is faster.
        self._dispatches: list[BoundDispatch] = []

    @property
    def is_full(self) -> bool:
        return self.length >= LONGEST_BATCH or 2 * len(self._uniforms) >= _UNIFORM_BYTES

    def uses(self, guard: Guard) -> None:
        """Checks now, to fail at the step concerned, and again just before the submit."""
        if guard not in self._guards:
            guard.check()
            self._guards.add(guard)

    def place(self, uniform: bytes) -> int:
        """Gives the offset in `plan_uniforms` at which this batch finds these bytes."""
        offset = len(self._uniforms)
        self._uniforms += uniform + bytes(-len(uniform) % self._alignment)
        return offset

    def dispatch(self, dispatches: Sequence[BoundDispatch]) -> None:
        self._dispatches += dispatches
        self.length += len(dispatches)

    def encoder(self) -> wgpu.GPUCommandEncoder:
        """The encoder, for the caller to record one command outside any pass."""
        self._end_pass()
        self.length += 1
        return self._open_encoder()

    def compute_pass(self) -> wgpu.GPUComputePassEncoder:
        """The open pass, for the caller to record dispatches."""
        self.length += 1
        if self._pass is None:
            self._pass = self._open_encoder().begin_compute_pass(label="plan")
        if dispatches := self._dispatches:
            self._dispatches = []
            record(self._pass, dispatches)
        return self._pass

    def _open_encoder(self) -> wgpu.GPUCommandEncoder:
        if self._encoder is None:
            check_running(self.device)
            self._encoder = self.device.create_command_encoder(label="plan")
        return self._encoder

    def watched_encoder(self) -> wgpu.GPUCommandEncoder:
        """The encoder for the user's code, wrapped to guard the resources of its copies."""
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
        if self._pass is not None or self._dispatches:
            compute_pass, self._pass = self.compute_pass(), None
            compute_pass.end()

    def validate(self) -> None:
        """Raises if what was recorded is invalid: wgpu tells only when an encoder is finished."""
        try:
            self._end_pass()
        finally:
            encoder, self._encoder, self._pass = self._encoder, None, None
        if encoder is not None:
            for name in _ENCODER_COPIES:
                vars(encoder).pop(name, None)
            self._finished.append(_direct.finish(encoder))

    def submit(self, staging: Staging | None = None) -> None:
        """With `staging`, which the batch has copied to, it also starts the readback."""
        self.validate()
        finished, data = self._finished, bytes(self._uniforms)
        guard = Guard(self.device, {each for guard in self._guards for each in guard.resources})
        self._finished, self._guards, self._uniforms = [], set(), bytearray()
        self.length, self.has_unknown_resources = 0, False
        writes = [(plan_uniforms(self.device), data)] if data else []
        guard.submit(lambda: finished, writes, staging.request if staging else None)
