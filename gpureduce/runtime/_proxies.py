"""*Proxies*: names for the GPU objects that a recording needs.

The engine makes an object for each proxy, and keeps it while later recordings have an equal proxy.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import wgpu

from gpureduce.gpu._dispatch import storage_buffer

_USAGE = wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST | wgpu.BufferUsage.INDIRECT


class Proxy:
    def make(self, device: wgpu.GPUDevice) -> Any:
        raise NotImplementedError


RESULT = Proxy()
"""The work's result buffer."""


@attrs.define(eq=False)
class Scratch(Proxy):
    """Memory for one stage of a recording. It starts with whatever an earlier stage left there."""

    size: int


@attrs.frozen
class Persistent(Proxy):
    """A buffer that starts as zeros, and then holds whatever the last run left in it."""

    what: str
    size: int
    # Tells apart buffers of one name and size, or ways to lay out their contents.
    key: object = None

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
        return storage_buffer(device, self.size, self.what, _USAGE)


@attrs.frozen
class ConstantBuffer(Proxy):
    """A buffer that shaders only read."""

    data: bytes

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
        return device.create_buffer_with_data(data=self.data, usage=wgpu.BufferUsage.STORAGE)


@attrs.frozen(eq=False)
class Upload(Proxy):
    """A chunk of a host array. Chunks of one `array` may take turns in one buffer."""

    # Tells which array the chunk is from.
    array: object
    size: int
    # Gives the chunk's `size` bytes.
    read: Callable[[], Any]

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
        return device.create_buffer_with_data(data=self.read(), usage=wgpu.BufferUsage.STORAGE)


@attrs.frozen
class TextureView(Proxy):
    texture: wgpu.GPUTexture
    dimension: str
    mip_level: int
    format: str
    aspect: str = "all"

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUTextureView:
        return self.texture.create_view(
            format=self.format,
            aspect=self.aspect,
            dimension=self.dimension,
            base_mip_level=self.mip_level,
            mip_level_count=1,
        )
