"""Joins pygfx's resources to GPU objects. Every use of pygfx's private names is here.

pygfx makes a resource's GPU object when it is first drawn, and uploads changes at the next render.
Both are done early here, with pygfx's own functions, so nothing is uploaded twice.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import pygfx as gfx
import wgpu
from pygfx.renderers.wgpu import get_shared
from pygfx.renderers.wgpu.engine.update import ensure_wgpu_object, update_resource

from gpureduce._errors import ArgumentError

# pygfx cannot add a usage to an object that exists, so ask for all that drawing may later need.
_BUFFER_USAGE = (
    wgpu.BufferUsage.STORAGE
    | wgpu.BufferUsage.VERTEX
    | wgpu.BufferUsage.INDEX
    | wgpu.BufferUsage.UNIFORM
)
_TEXTURE_USAGE = (
    wgpu.TextureUsage.TEXTURE_BINDING | wgpu.TextureUsage.COPY_SRC | wgpu.TextureUsage.COPY_DST
)
_ROW_ALIGNMENT = 256


@attrs.define
class _Twin:
    """A second GPU object, for data that shaders cannot read exactly from pygfx's own."""

    handle: Any
    revision: int | None = None


class BorrowedTexture(gfx.Texture):  # type: ignore[misc]
    """A pygfx texture over a GPU texture that pygfx did not make, and that may be replaced."""

    _wgpu_object: wgpu.GPUTexture

    def __init__(self, handle: wgpu.GPUTexture, colorspace: str) -> None:
        super().__init__(dim=2, size=handle.size, format=handle.format, colorspace=colorspace)
        self.borrow(handle)

    def borrow(self, handle: wgpu.GPUTexture) -> None:
        if handle is self._wgpu_object:
            return
        self._wgpu_object, self._wgpu_usage = handle, handle.usage
        self._wgpu_mip_level_count = handle.mip_level_count
        # A geometry computes its bounds again for a new revision.
        gfx.Resource._rev += 1
        self._rev = gfx.Resource._rev
        # pygfx rebuilds what has read an entry of the store, when that entry changes.
        store = self._store
        store.dim, store.size = int(handle.dimension[0]), tuple(handle.size)
        store.format, store.handle = handle.format, handle.uid

    @property
    def size(self) -> tuple[int, int, int]:
        # Each binding reads the size. Reading the handle here makes pygfx rebuild the binding when
        # the texture is replaced by another of the same size.
        _ = self._store.handle
        size: tuple[int, int, int] = self._store.size
        return size


def _uploaded(resource: Any, usage: int) -> Any:
    if resource._wgpu_object is None:
        resource._wgpu_usage |= usage
    handle = ensure_wgpu_object(resource)
    update_resource(resource)
    return handle


def current_buffer(buffer: gfx.Buffer) -> wgpu.GPUBuffer:
    if buffer.nbytes % 4 == 0 or buffer.view is None:
        return _uploaded(buffer, _BUFFER_USAGE)
    # pygfx cannot upload a part of a word, and so does not track changes to such a buffer either.
    device = get_shared().device
    data = buffer._gfx_get_chunk_data(0, buffer.nitems).tobytes() + bytes(-buffer.nbytes % 4)
    if not hasattr(buffer, "_gpureduce_twin"):
        buffer._gpureduce_twin = _Twin(
            device.create_buffer(size=len(data), usage="STORAGE|COPY_DST")
        )
    device.queue.write_buffer(buffer._gpureduce_twin.handle, 0, data)
    return buffer._gpureduce_twin.handle


def current_texture(texture: gfx.Texture) -> wgpu.GPUTexture:
    handle = _uploaded(texture, _TEXTURE_USAGE)
    return _as_integers(texture, handle) if handle.format.endswith("8snorm") else handle


def has_padded_alpha(texture: gfx.Texture) -> bool:
    """There are no three-channel formats, so pygfx adds a fourth channel."""
    return bool(texture._wgpu_emulate_rgb)


def _as_integers(texture: gfx.Texture, handle: wgpu.GPUTexture) -> wgpu.GPUTexture:
    """pygfx keeps int8 in a format from which -128 and -127 load as the same number."""
    device = get_shared().device
    if not hasattr(texture, "_gpureduce_twin"):
        texture._gpureduce_twin = _Twin(
            device.create_texture(
                size=handle.size,
                dimension=handle.dimension,
                format=handle.format.replace("snorm", "sint"),
                usage="TEXTURE_BINDING|COPY_DST",
            )
        )
    twin: _Twin = texture._gpureduce_twin
    if texture.view is None:
        # A shader may have written it, which no revision shows.
        _copy_bytes(device, handle, twin.handle)
    elif twin.revision != texture.rev:
        data: np.ndarray[Any, Any] = texture._gfx_get_chunk_data((0, 0, 0), texture.size, 127)
        layout = {"bytes_per_row": data[0, 0].nbytes, "rows_per_image": handle.height}
        device.queue.write_texture({"texture": twin.handle}, data, layout, handle.size)
        twin.revision = texture.rev
    return twin.handle


def _copy_bytes(device: wgpu.GPUDevice, source: wgpu.GPUTexture, target: wgpu.GPUTexture) -> None:
    """Through a buffer, since a copy between textures cannot change the format."""
    if not source.usage & wgpu.TextureUsage.COPY_SRC:
        raise ArgumentError(
            "an int8 texture with no local data, once drawn, cannot be read exactly; reduce it "
            "before it is first drawn, or create it with usage=wgpu.TextureUsage.COPY_SRC too"
        )
    width, height, depth = source.size
    row = width * len(source.format.removesuffix("8snorm"))
    row += -row % _ROW_ALIGNMENT
    between = {
        "buffer": device.create_buffer(size=row * height * depth, usage="COPY_SRC|COPY_DST"),
        "bytes_per_row": row,
        "rows_per_image": height,
    }
    encoder = device.create_command_encoder()
    encoder.copy_texture_to_buffer({"texture": source}, between, source.size)
    encoder.copy_buffer_to_texture(between, {"texture": target}, source.size)
    device.queue.submit([encoder.finish()])
