"""Checks on a caller's resources. wgpu aborts the process if a bad one reaches `queue.submit`."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import TypeAlias

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce._reactive import advance_clock
from gpureduce.gpu import _native
from gpureduce.gpu._device import check_running, kept_on

Resource: TypeAlias = wgpu.GPUBuffer | wgpu.GPUTexture


def describe(resource: Resource) -> str:
    kind = "buffer" if isinstance(resource, wgpu.GPUBuffer) else "texture"
    return f"the {kind} {resource.label!r}" if resource.label else f"the {kind}"


def check_device(resource: Resource, device: wgpu.GPUDevice) -> None:
    if _native.device_of(resource) is not device:
        raise ArgumentError(
            f"{describe(resource)} belongs to another device; create it on the device that does "
            "the work, or make a new reducer for it"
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


def _notice_destruction(resource: Resource) -> None:
    """Makes `resource.destroy()` advance the clock, so that recording need not always probe."""
    reference = weakref.ref(resource)

    def destroy() -> None:
        if (alive := reference()) is not None:
            type(alive).destroy(alive)
        advance_clock()

    vars(resource).setdefault("destroy", destroy)


def _probe(device: wgpu.GPUDevice, resource: Resource) -> Callable[[], None]:
    _notice_destruction(resource)
    if isinstance(resource, wgpu.GPUTexture):
        return _native.texture_probe(resource)
    if not resource.usage & wgpu.BufferUsage.STORAGE:
        return _native.unmapped_buffer_probe(resource)
    return _native.buffer_probe(resource, kept_on(device, _storage_layout))


class Guard:
    """Checks, in microseconds, that textures and buffers can still be used."""

    def __init__(
        self,
        device: wgpu.GPUDevice,
        resources: Iterable[Resource],
        remedy: str = "use a live one in its place",
    ) -> None:
        check_running(device)
        self._device, self._remedy = device, remedy
        # A buffer of less than a word is never bound.
        bound = [r for r in resources if isinstance(r, wgpu.GPUTexture) or r.size >= 4]
        self._buffers = [resource for resource in bound if isinstance(resource, wgpu.GPUBuffer)]
        self._probes = [(resource, _probe(device, resource)) for resource in bound]

    def check(self) -> None:
        check_running(self._device)
        for buffer in self._buffers:
            if buffer.map_state != "unmapped":
                raise ArgumentError(f"{describe(buffer)} is mapped; call its unmap() first")
        for resource, probe in self._probes:
            try:
                probe()
            except wgpu.GPUValidationError:
                raise ArgumentError(f"{describe(resource)} was destroyed; {self._remedy}") from None
