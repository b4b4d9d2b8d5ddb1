"""Gives the bytes of uniforms a place on the GPU."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import wgpu

from gpureduce.gpu import _direct
from gpureduce.gpu._bindings import Binding
from gpureduce.gpu._direct import Slice

_PAGE_BYTES = 64 << 10
# STORAGE, because `numbered_bindings` may bind a uniform as read-only storage.
_USAGE = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_DST


def uniform_alignment(device: wgpu.GPUDevice) -> int:
    limits = device.limits
    return int(max(limits[f"min-{k}-buffer-offset-alignment"] for k in ("uniform", "storage")))


def packed_uniforms(
    bindings: Sequence[Binding], given: Mapping[str, Any], alignment: int
) -> tuple[bytes, list[tuple[Binding, int, int]]]:
    """Gives the bytes of all the uniforms, and the offset and size of each."""
    uniforms, spans = b"", []
    for binding in bindings:
        assert binding.pack is not None
        fields = given if binding.parts else given[binding.name]
        uniforms += bytes(-len(uniforms) % alignment)
        data = fields if type(fields) is bytes else binding.pack(fields)
        spans.append((binding, len(uniforms), len(data)))
        uniforms += data
    return uniforms, spans


class UniformPages:
    """Appends to a buffer until it is full, which costs less than a buffer for each change.

    Nothing is rewritten, so recordings keep their values. A full page lasts as long as a bind
    group refers to it.
    """

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.alignment = uniform_alignment(device)
        self._device = device
        self._lock = threading.Lock()
        self._page: wgpu.GPUBuffer | None = None
        self._used = 0
        # Equal bytes share a place, so sources of one size find their uniforms in the GPU's cache.
        self._places: dict[bytes, Slice] = {}

    def place(self, data: bytes) -> Slice:
        with self._lock:
            if place := self._places.get(data):
                return place
            if self._page is None or self._used + len(data) > self._page.size:
                size = max(len(data), _PAGE_BYTES)
                page = _direct.create_buffer(self._device, size, _USAGE, "uniforms")
                self._page, self._used, self._places = page, 0, {}
            place = Slice(self._page, self._used, len(data))
            self._used += len(data) + -len(data) % self.alignment
            _direct.write_buffer(self._page, place.offset, data)
            self._places[data] = place
            return place


class LiveUniforms:
    """A buffer that is rewritten before each submit, so that new values need no new bind group.

    An encoder of the user's could be submitted after a later write, so it must never bind this.
    """

    def __init__(self, device: wgpu.GPUDevice, size: int) -> None:
        self.buffer = _direct.create_buffer(device, size, _USAGE, "live uniforms")
        self.alignment = uniform_alignment(device)
        self._contents: bytes | None = None

    def write(self, data: bytes) -> None:
        if data != self._contents:
            # A Ctrl-C during the write leaves the contents unknown.
            self._contents = None
            _direct.write_buffer(self.buffer, 0, data)
            self._contents = data


# What `Guard.submit` writes first.
Writes = Sequence[tuple[LiveUniforms, bytes]]
