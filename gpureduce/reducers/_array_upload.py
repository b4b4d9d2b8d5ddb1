"""Arrays in host memory, and their way to the GPU in chunks of bounded size."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import INDEX_RANGE, Box, Shape, box_shape
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.gpu._code import Code, mounted
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.gpu._readback import Staging
from gpureduce.ops._elements import DType
from gpureduce.reducers._buffer_source import BufferReader, element_dtype
from gpureduce.reducers._tiling import Tiling, Window, ceil_div

CHUNK_BYTES = 32 << 20
# wgpu keeps a copy of each write until the GPU has taken it.
_WRITES_IN_FLIGHT = 2

Progress = Callable[[int], object]
"""Is told after each chunk how many elements are done in all."""


@attrs.frozen(eq=False)
class HostArray:
    """A NumPy array, or anything that gives NumPy arrays when sliced. It is never read whole."""

    data: Any
    shape: Shape
    # In native byte order, whatever that of `data`.
    dtype: DType

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def memory_order(self) -> tuple[int, ...]:
        """The axes, from the one whose elements lie furthest apart."""
        axes = range(len(self.shape))
        if not isinstance(self.data, np.ndarray):
            return tuple(axes)
        return tuple(sorted(axes, key=lambda k: -(abs(self.data.strides[k]) or math.inf)))

    def read(self, box: Box) -> np.ndarray[Any, Any]:
        # Without the ellipsis, an array of no axes would give a scalar, and lose its mask.
        index = (*box, ...) if isinstance(self.data, np.ndarray) else box
        chunk: np.ndarray[Any, Any] = np.asanyarray(self.data[index])
        check_chunk(chunk, box_shape(box), self.dtype)
        return chunk


def check_chunk(chunk: np.ndarray[Any, Any], shape: Shape, dtype: DType) -> None:
    if chunk.shape != shape or native_dtype(chunk.dtype) != dtype:
        raise ArgumentError(
            f"the array promised a chunk of {dtype} with the shape {shape}, but gave {chunk.dtype} "
            f"with {chunk.shape}; correct the dtype and shape that it declares"
        )


def is_array(source: Any) -> bool:
    """Whether `host_array` is the way to read it. A list may hold textures instead."""
    while isinstance(source, list | tuple):
        source = source[0] if source else 0
    protocols = ("_lazy_array", "__array__", "__array_interface__")
    return isinstance(source, HostArray | int | float | complex | range | memoryview) or any(
        hasattr(source, name) for name in protocols
    )


def host_array(source: Any) -> HostArray:
    if isinstance(source, HostArray):
        return source
    try:
        data = source._lazy_array() if hasattr(source, "_lazy_array") else np.asanyarray(source)
    except (TypeError, ValueError) as error:
        if hasattr(source, "_lazy_array"):
            raise
        raise ArgumentTypeError(f"NumPy cannot make an array of the source: {error}") from error
    return HostArray(data, tuple(map(int, data.shape)), native_dtype(data.dtype))


def native_dtype(dtype: Any) -> DType:
    dtype = np.dtype(dtype)
    try:
        return element_dtype(dtype if dtype.isnative else dtype.newbyteorder(), "dtype")
    except ArgumentTypeError:
        raise ArgumentTypeError(
            "an array's dtype must be one of bool, the integers, bfloat16 and the floats of 16 to "
            f"64 bits, not {dtype}; convert it with astype"
        ) from None


@attrs.frozen
class MaskedReader(BufferReader):
    """Leaves out the elements whose bits are set in `mask`."""

    mask: wgpu.GPUBuffer = attrs.field(kw_only=True)

    def code(self, tiling: Tiling) -> Code:
        return super().code(tiling) | mounted("source", "load/masked_buffer.wesl")

    def windows(self, tiling: Tiling) -> list[Window]:
        window = {"first_index": self.first_index % INDEX_RANGE}
        mask = {"source_mask": self.mask, "mask_window": window}
        return [Window({**each.resources, **mask}, each.tiles) for each in super().windows(tiling)]


class Uploader:
    """Copies one chunk after another into the same buffers.

    The work on a chunk must be submitted before the next is uploaded.
    """

    def __init__(self, array: HostArray, device: wgpu.GPUDevice) -> None:
        self._device, self._dtype = device, array.dtype
        # How many elements a chunk may have.
        self.capacity = max(min(array.size, CHUNK_BYTES // array.dtype.itemsize), 1)
        self.values = self._buffer(self.capacity * array.dtype.itemsize)
        self._mask: wgpu.GPUBuffer | None = None
        self._scratch = np.empty(self.values.size, np.uint8)
        self._fences: collections.deque[Staging] = collections.deque()
        self._has_written = False

    def upload(self, chunk: np.ndarray[Any, Any]) -> wgpu.GPUBuffer | None:
        """Puts the chunk in `values`, row-major. Returns its mask as bits, if it has one."""
        self._wait_for_room()
        self._write(self.values, self._as_bytes(np.asarray(chunk)))
        if (hidden := np.ma.getmask(chunk)) is np.ma.nomask:
            return None
        self._mask = self._mask or self._buffer(ceil_div(self.capacity, 8))
        bits = np.packbits(hidden, axis=None, bitorder="little")
        self._write(self._mask, np.pad(bits, (0, -bits.size % 4)))
        return self._mask

    def _buffer(self, size: int) -> wgpu.GPUBuffer:
        usage = wgpu.BufferUsage.COPY_DST | wgpu.BufferUsage.COPY_SRC
        return storage_buffer(self._device, size + -size % 4, "a chunk of the array", usage)

    def _as_bytes(self, chunk: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Whole words. It copies only what is strided, byte-swapped or of an odd size."""
        if chunk.flags.c_contiguous and chunk.dtype == self._dtype and chunk.nbytes % 4 == 0:
            return chunk.reshape(-1).view(np.uint8)
        np.copyto(np.ndarray(chunk.shape, self._dtype, self._scratch), chunk, "equiv")
        return self._scratch[: chunk.nbytes + -chunk.nbytes % 4]

    def _write(self, buffer: wgpu.GPUBuffer, data: np.ndarray[Any, Any]) -> None:
        if data.size:
            self._device.queue.write_buffer(buffer, 0, data)

    def _wait_for_room(self) -> None:
        """Reading a word back shows that the writes before it are done."""
        if self._has_written:
            self._fences.append(Staging(self._device, 4))
            self._fences[-1].submit(self._device.create_command_encoder(), self.values)
        self._has_written = True
        if len(self._fences) >= _WRITES_IN_FLIGHT:
            self._fences.popleft().take()
