"""Buffers as sources."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import INDEX_RANGE
from gpureduce._checks import integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import reactive
from gpureduce.gpu import _native
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.gpu._device import window_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.ops._elements import DType, stored_code
from gpureduce.reducers._described import is_from_renderer
from gpureduce.reducers._properties import prop, source_prop
from gpureduce.reducers._selection import Selecting
from gpureduce.reducers._tiling import Reading, Tiling, Window, ceil_div, channel_code

_MAX_COMPONENTS = 65535
# Positions within a window are u32, and a tile may reach past its end.
_MAX_WINDOW_NUMBERS = 1 << 31

# The type that a shader holds each kind of number in.
_STORED = {
    **dict.fromkeys(["float16", "bfloat16", "float32"], np.float32),
    **dict.fromkeys(["int8", "int16", "int32"], np.int32),
    **dict.fromkeys(["bool", "uint8", "uint16", "uint32"], np.uint32),
    "float64": np.float64,
    "int64": np.int64,
    "uint64": np.uint64,
}


def element_dtype(value: Any, name: str) -> DType:
    try:
        dtype: DType | None = None if value is None else np.dtype(value)
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or dtype.name not in _STORED or not dtype.isnative:
        raise ArgumentTypeError(
            f"{name} must be one of {', '.join(_STORED)}, in native byte order, not {value!r}"
        )
    return dtype


def buffer_reading(dtype: DType, components: int, device: wgpu.GPUDevice) -> Reading:
    stored = np.dtype(_STORED[dtype.name])
    channels, segments = (components, 1) if components <= 4 else (1, components)
    code = (
        stored_code(stored, device)
        | channel_code(channels)
        | constants(COMPONENTS=components)
        | flags(
            PACKED_8=dtype.itemsize == 1,
            PACKED_16=dtype.itemsize == 2,
            PACKED_BOOL=dtype.name == "bool",
            PACKED_BFLOAT=dtype.name == "bfloat16",
            INTERLEAVED=components > 1,
        )
    )
    return Reading("buffer", code, dtype, channels, segments, fetches_quads=components == 1)


@attrs.frozen
class BufferReader:
    """`count` elements of `components` numbers each, from the number at `offset`."""

    buffer: wgpu.GPUBuffer
    dtype: DType
    offset: int
    count: int
    components: int = 1
    # The index that operators see for the first element.
    first_index: int = 0
    # Whether the first element must start a quad, even if that rules out wide loads.
    from_quad: bool = False

    @property
    def reading(self) -> Reading:
        return buffer_reading(self.dtype, self.components, _native.device_of(self.buffer))

    def code(self, tiling: Tiling) -> Code:
        return self.reading.code | mounted("source", "load/buffer.wesl")

    def fitted(self, tiling: Tiling) -> Tiling:
        return tiling

    def windows(self, tiling: Tiling) -> list[Window]:
        device = _native.device_of(self.buffer)
        limits, alignment = device.limits, window_alignment(device)
        room = (limits["max-storage-buffer-binding-size"] - alignment) // self.dtype.itemsize
        longest = min(room, _MAX_WINDOW_NUMBERS) // self.components
        # Keeps every window as well aligned as the first.
        longest -= longest % alignment if longest > alignment else 0
        windows: list[Window] = []
        start = 0
        while start < self.count or not windows:
            until_carry = INDEX_RANGE - (self.first_index + start) % INDEX_RANGE
            length = min(self.count - start, longest, until_carry)
            windows.append(self._window(start, length, alignment, tiling))
            start += length
        return windows

    def _window(self, start: int, length: int, alignment: int, tiling: Tiling) -> Window:
        itemsize = self.dtype.itemsize
        first_byte = (self.offset + start * self.components) * itemsize
        lead_bytes = first_byte % alignment
        size = ceil_div(lead_bytes + length * self.components * itemsize, 4) * 4
        bound = Slice(self.buffer, first_byte - lead_bytes, size) if length else None
        lead = lead_bytes // itemsize
        first_place = lead % 4 if self.components == 1 and not self.from_quad else 0
        end_place, tile = first_place + length, tiling.tile[0]
        can_be_whole = tile == tiling.capacity and not (self.from_quad and lead % 4)
        high, low = divmod(self.first_index + start, INDEX_RANGE)
        window = {
            "origin": lead - first_place,
            "first_place": first_place,
            "end_place": end_place,
            "tile_quads": tile // 4,
            "whole_tiles": (first_place > 0, end_place // tile if can_be_whole else 0),
            "first_index": (low, high),
        }
        resources = {
            "source_window": window,
            "source_words": bound,
            "source_fours": bound if size >= 4 * itemsize else None,
        }
        segments = self.components if self.components > 4 else 1
        return Window(resources, (max(ceil_div(end_place, tile), 1), segments, 1))


@reactive
class ReadsBuffers(Selecting):
    """The properties that say what to read of a buffer."""

    dtype: Any = source_prop(element_dtype, np.dtype(np.float32))
    source_offset: int = prop(integer(0), 0)
    count: int | None = prop(integer(0))
    components: int = source_prop(integer(1, _MAX_COMPONENTS), 1)

    def _buffer_reader(self, buffer: wgpu.GPUBuffer) -> BufferReader:
        dtype, offset, count, components = (
            self.dtype,
            self.source_offset,
            self.count,
            self.components,
        )
        available = self._source_facts.get("byte_size", buffer.size) // dtype.itemsize - offset
        if available < (count or 0):
            raise ArgumentError(
                f"source_offset={offset} and count={count} reach past the end of the buffer, which "
                f"has {available + offset} {dtype} elements; both count elements, not bytes"
            )
        numbers = available if count is None else count
        left_over = numbers % components
        # Buffers are padded to whole words, which may leave a few small numbers over.
        if left_over and (count is not None or left_over * dtype.itemsize >= 4):
            raise ArgumentError(
                f"{numbers} elements do not divide into groups of components={components}; "
                f"set count, which counts single {dtype} elements, to a multiple of {components}"
            )
        if (offset + numbers - left_over) * dtype.itemsize > buffer.size - buffer.size % 4:
            raise ArgumentError(
                f"shaders cannot reach the end of a buffer of {buffer.size} bytes; "
                "round its size up to a multiple of 4, and set count"
            )
        return BufferReader(buffer, dtype, offset, numbers // components, components)


def check_buffer(source: Any) -> None:
    if not isinstance(source, wgpu.GPUBuffer):
        hint = "; ReduceTexture takes textures" if isinstance(source, wgpu.GPUTexture) else ""
        hint = "; gr.reduce takes arrays" if hasattr(source, "__array__") else hint
        hint = "; wrap it in gpureduce.pygfx.source()" if is_from_renderer(source) else hint
        raise ArgumentTypeError(
            f"source must be a wgpu.GPUBuffer, not {type(source).__name__}{hint}"
        )
