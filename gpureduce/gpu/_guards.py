"""Checks on a caller's resources. wgpu aborts the process if a bad one reaches `queue.submit`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu import _direct, _native
from gpureduce.gpu._device import check_running, kept_on
from gpureduce.gpu._uniforms import Writes

Resource: TypeAlias = wgpu.GPUBuffer | wgpu.GPUTexture

RESULT_LABEL = "the result"
_MAPPABLE = wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.MAP_WRITE


def describe(resource: Resource) -> str:
    kind = "buffer" if isinstance(resource, wgpu.GPUBuffer) else "texture"
    return f"the {kind} {resource.label!r}" if resource.label else f"the {kind}"


def check_device(resource: Resource, device: wgpu.GPUDevice) -> None:
    if _native.device_of(resource) is not device:
        raise ArgumentError(
            f"{describe(resource)} belongs to another device; create it on the device that does "
            "the work, or make a new reducer with its device, such as device=renderer.device"
        )


def check_usage(resource: Resource, flag: str) -> None:
    flags = wgpu.BufferUsage if isinstance(resource, wgpu.GPUBuffer) else wgpu.TextureUsage
    if not resource.usage & getattr(flags, flag):
        kind = "BufferUsage" if flags is wgpu.BufferUsage else "TextureUsage"
        raise ArgumentError(
            f"{describe(resource)} lacks the {flag} usage; create it with wgpu.{kind}.{flag}"
        )


def _storage_layout(device: wgpu.GPUDevice) -> wgpu.GPUBindGroupLayout:
    entry = {"binding": 0, "visibility": "COMPUTE", "buffer": {"type": "read-only-storage"}}
    return device.create_bind_group_layout(entries=[entry])


def _probe(device: wgpu.GPUDevice, resource: Resource) -> None:
    if isinstance(resource, wgpu.GPUTexture):
        _native.probe_texture(resource)
    elif not resource.usage & wgpu.BufferUsage.STORAGE:
        _native.probe_unbindable_buffer(resource)
    elif resource.size >= 4:  # Less than a word is never bound.
        _native.probe_buffer(resource, kept_on(device, _storage_layout))


class Guard:
    """Checks that textures and buffers can still be used, and submits commands that use them."""

    def __init__(self, device: wgpu.GPUDevice, resources: Iterable[Resource]) -> None:
        self._device, self.resources = device, tuple(resources)
        # The count of `_native.destructions` when the last check passed.
        self._passed_at: int | None = None

    def check(self) -> None:
        check_running(self._device)
        destructions = _native.destructions
        if self._passed_at == destructions:
            return
        can_be_mapped = False
        for resource in self.resources:
            if isinstance(resource, wgpu.GPUBuffer):
                if resource.map_state != "unmapped":
                    raise ArgumentError(f"{describe(resource)} is mapped; call its unmap() first")
                can_be_mapped = can_be_mapped or bool(resource.usage & _MAPPABLE)
            was_alive = getattr(resource, "_gpureduce_alive_at", None) == destructions
            if not was_alive or _native.is_released(resource):
                self._check_alive(resource)
        self._passed_at = None if can_be_mapped else destructions

    def submit(
        self,
        encode: Callable[[], Sequence[Any]],
        writes: Writes = (),
        then: Callable[[], None] | None = None,
    ) -> None:
        """The one way in which works, plans, uploads and readbacks reach the queue.

        It checks the resources, writes the uniforms, submits the command buffers that `encode`
        gives, and calls `then`. Meanwhile no other thread can destroy anything, or submit.
        """
        with _native.submit_lock:
            self.check()
            for uniforms, data in writes:
                uniforms.write(data)
            _direct.submit(self._device, encode())
            if then is not None:
                then()

    def __enter__(self) -> None:
        """Use `with` around code that makes objects which refer to the resources."""
        self.check()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # For a released texture, wgpu raises the TypeError.
        if isinstance(error, wgpu.GPUValidationError | TypeError):
            self._passed_at = None
            self.check()  # Another thread may just have destroyed something.

    def _check_alive(self, resource: Resource) -> None:
        with _native.submit_lock:
            if _native.is_released(resource):
                raise ArgumentError(
                    f"{describe(resource)} was destroyed by its canvas, on present(), a resize or "
                    "unconfigure(); use the context's get_current_texture() before present()"
                )
            try:
                _probe(self._device, resource)
            except wgpu.GPUValidationError:
                is_ours = resource.label == RESULT_LABEL
                remedy = "make a new reducer" if is_ours else "use a live one in its place"
                raise ArgumentError(f"{describe(resource)} was destroyed; {remedy}") from None
            resource._gpureduce_alive_at = _native.destructions
