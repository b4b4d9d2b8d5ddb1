"""Gives the bytes of uniforms a place on the GPU."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import wgpu

from gpureduce.gpu import _direct
from gpureduce.gpu._bindings import Binding
from gpureduce.gpu._device import kept_on
from gpureduce.gpu._direct import Slice

_PAGE_BYTES = 64 << 10
# STORAGE, because `numbered_bindings` may bind a uniform as read-only storage.
_USAGE = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_DST


def packed_uniforms(
    bindings: Sequence[Binding], given: Mapping[str, Any], alignment: int
) -> tuple[bytes, list[tuple[Binding, int, int]]]:
    """The uniforms one after another, and each one's offset and size. Some may be bytes already."""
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
        self.alignment: int = max(
            device.limits[f"min-{kind}-buffer-offset-alignment"] for kind in ("uniform", "storage")
        )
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
    """Some that are rewritten, and so need no new bind group. Only the library may submit them."""

    def __init__(
        self, device: wgpu.GPUDevice, bindings: Sequence[Binding], given: Mapping[str, Any]
    ) -> None:
        self._bindings, self._alignment = bindings, kept_on(device, UniformPages).alignment
        data, spans = packed_uniforms(bindings, given, self._alignment)
        self.buffer = _direct.create_buffer(device, len(data), _USAGE, "live uniforms")
        self.slices = {binding.name: Slice(self.buffer, *span) for binding, *span in spans}
        self._holds: bytes | None = None

    def packed(self, given: Mapping[str, Any]) -> bytes:
        return packed_uniforms(self._bindings, given, self._alignment)[0]

    def write(self, data: bytes) -> None:
        """Hold `submit_lock` from here to the submit that reads it."""
        if data != self._holds:
            self._holds = None
            _direct.write_buffer(self.buffer, 0, data)
            self._holds = data
