"""Arrays in host memory, and their way to the GPU in chunks of bounded size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Box, Shape, box_shape, runs, whole_box
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._typing import DType
from gpureduce.inputs._array import ArrayInput, array_signature
from gpureduce.inputs._described import is_from_renderer
from gpureduce.inputs._foreign import Labels, aligned, array_data, dask_array_in, labels_of, loaded
from gpureduce.inputs._input import Chunk, Input, Placement
from gpureduce.ops._elements import element_dtype
from gpureduce.runtime._on_gpu import OnGpu, holds_gpu_values
from gpureduce.runtime._proxies import Upload
from gpureduce.runtime._view import View

CHUNK_BYTES = 32 << 20
_CONVERSIONS = {
    "c": "take abs(values), or values.real and values.imag",
    **dict.fromkeys("Mm", 'take its ticks with values.view("int64")'),
    **dict.fromkeys("SUT", "number its strings with np.unique(values, return_inverse=True)"),
}


@attrs.frozen(eq=False)
class HostArray:
    """A NumPy array, or anything that gives NumPy arrays when sliced. It is never read whole."""

    data: Any
    shape: Shape
    # In native byte order, whatever that of `data`.
    dtype: DType
    # Called with the size of each chunk that is read, to report progress.
    on_read: Callable[[int], object] = id
    labels: Labels = ()

    def aligned_with(self, source: HostArray, what: str) -> HostArray:
        data = aligned(self.data, self.labels, source.labels, what)
        return self if data is self.data else attrs.evolve(self, data=data, shape=data.shape)

    @property
    def is_masked(self) -> bool:
        # A Dask array tells the type of its chunks by an empty chunk, `_meta`.
        return np.ma.isMaskedArray(getattr(self.data, "_meta", self.data))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def memory_order(self) -> tuple[int, ...]:
        """The axes, from the longest stride to the shortest."""
        axes = range(len(self.shape))
        if not isinstance(self.data, np.ndarray):
            return tuple(axes)
        return tuple(sorted(axes, key=lambda k: -(abs(self.data.strides[k]) or math.inf)))

    def chunks(self) -> Iterator[np.ndarray[Any, Any]]:
        """Reads the array piece by piece, in row-major order."""
        return map(self.read, runs(self.shape, max(CHUNK_BYTES // self.dtype.itemsize, 1)))

    def read(self, box: Box) -> np.ndarray[Any, Any]:
        # Without the ellipsis, an array of no axes would give a scalar, and lose its mask.
        index = (*box, ...) if isinstance(self.data, np.ndarray) else box
        chunk = loaded(self.data[index])
        check_chunk(chunk, box_shape(box), self.dtype)
        if np.ma.is_masked(chunk) and not self.is_masked:
            raise ArgumentError("the array gave a masked chunk, but does not declare a mask")
        return chunk


def check_chunk(chunk: np.ndarray[Any, Any], shape: Shape, dtype: DType) -> None:
    if chunk.shape != shape or (chunk.dtype != dtype and chunk.dtype.newbyteorder() != dtype):
        raise ArgumentError(
            f"the array promised a chunk of {dtype} with the shape {shape}, but gave {chunk.dtype} "
            f"with {chunk.shape}; correct the dtype and shape that it declares"
        )


def is_host_array(source: Any) -> bool:
    """Whether `host_array` is the way to read a source. A list may hold textures instead."""
    if isinstance(source, wgpu.GPUObjectBase | OnGpu) or hasattr(type(source), "_describe"):
        return False
    if isinstance(source, list | tuple):
        while isinstance(source, list | tuple):
            source = source[0] if source else 0
        return not isinstance(source, wgpu.GPUObjectBase) and not is_from_renderer(source)
    protocols = ("_lazy_array", "__array__", "__array_interface__")
    return not is_from_renderer(source) and (
        isinstance(source, HostArray | int | float | complex | range | memoryview)
        or any(hasattr(source, name) for name in protocols)
        or dask_array_in(source) is not None
    )


def host_array(source: Any, name: str = "the source") -> HostArray:
    if isinstance(source, HostArray):
        return source
    if holds_gpu_values(source):
        raise ArgumentTypeError(
            "a list cannot hold gr.Arrays or works; read several with gr.zip, or copy them to the "
            "host with np.asarray"
        )
    try:
        data = source._lazy_array() if hasattr(source, "_lazy_array") else array_data(source)
    except ReduceError:
        raise
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"NumPy cannot make an array of {name}: {error}") from error
    shape = tuple(map(int, data.shape))
    return HostArray(data, shape, native_dtype(data.dtype, name), labels=labels_of(source))


def native_dtype(dtype: Any, name: str = "the source") -> DType:
    dtype = np.dtype(dtype)
    try:
        return element_dtype(dtype if dtype.isnative else dtype.newbyteorder(), "dtype")
    except ArgumentTypeError:
        pass
    if name == "by":
        raise ArgumentTypeError(
            f"by must hold integers as its labels, not {dtype}; number the labels with "
            "names, codes = np.unique(labels, return_inverse=True), and give by=codes"
        )
    if dtype.kind == "O":
        raise ArgumentTypeError(
            f"{name} holds Python objects that are not numbers, or integers past 64 bits; "
            "convert it with np.asarray(values, dtype=float)"
        )
    remedy = _CONVERSIONS.get(dtype.kind, "convert it with astype")
    raise ArgumentTypeError(
        f"{name} holds {dtype}, but an array's dtype must be one of bool, the integers, bfloat16 "
        f"and the floats of 16 to 64 bits; {remedy}"
    )


@attrs.frozen(eq=False)
class HostInput(Input):
    """Each chunk is uploaded by itself, with its axes in the order in which shaders walk them."""

    device: wgpu.GPUDevice
    array: HostArray
    # Makes the array to upload from a chunk: its data, its mask, or a conversion of them.
    part: Callable[[Any], Any] = np.asarray
    # Whether the array has one more axis than the input, whose numbers are channels.
    has_rows: bool = False
    # Each chunk's upload is kept, so that work which reads it several times can upload it once.
    _uploads: dict[object, Upload] = attrs.field(factory=dict, init=False)

    def converted(self, dtype: DType, convert: Callable[[Any], Any]) -> HostInput:
        """Uploads `convert(chunk)`, which has this dtype. Shaders get 64 bits as two words."""
        signature = array_signature(self.device, dtype, 1, True, True)
        return HostInput(signature, self.shape, self.device, self.array, convert, self.has_rows)

    def with_rows_as_channels(self) -> HostInput:
        """Makes channels of the last axis, however long it is."""
        signature = array_signature(self.device, self.array.dtype, self.shape[-1], False)
        return HostInput(signature, self.shape[:-1], self.device, self.array, has_rows=True)

    @property
    def _own_shape(self) -> Shape:
        """The shape before any broadcast."""
        return self.array.shape[:-1] if self.has_rows else self.array.shape

    def broadcast_to(self, shape: Shape) -> HostInput:
        return attrs.evolve(self, shape=shape)

    @property
    def chunk_limit(self) -> int:
        laid_out = ArrayInput.of(View.of(None, self.signature.element, (2,)), self.device)
        most = min(CHUNK_BYTES // self.signature.element.itemsize, laid_out.chunk_limit)
        return max(most // self.array.shape[-1], 1) if self.has_rows else most

    @property
    def memory_order(self) -> tuple[int, ...]:
        added = len(self.shape) - len(self._own_shape)
        own = (added + k for k in self.array.memory_order if k < len(self._own_shape))
        return (*range(added), *own)

    @property
    def is_packed(self) -> bool:
        return True

    def place(self, chunk: Chunk) -> Placement:
        box, dtype = chunk.box[:-1], self.signature.element
        order = tuple(range(len(box))) if chunk.axes is None else chunk.axes.order[:-1]
        array, part, wanted = self.array, self.part, box_shape(box)
        # Along an axis that is broadcast, only the one element that the array has is uploaded.
        added = len(box) - len(self._own_shape)
        pairs = zip(box, (1,) * added + self._own_shape, strict=True)
        box = tuple(slice(0, 1) if length == 1 else each for each, length in pairs)
        lengths, row = box_shape(box), array.shape[-1:] if self.has_rows else ()
        channels = self.signature.channels
        size = math.prod(lengths) * channels * dtype.itemsize

        def read() -> np.ndarray[Any, Any]:
            laid_out = array.read((*box[added:], *whole_box(row))).reshape((*lengths, *row))
            array.on_read(laid_out.size * (part is np.asarray))
            return _as_words(part(laid_out).transpose((*order, *[len(order)] * len(row))), dtype)

        upload = self._uploads.setdefault(
            (lengths, tuple(each.start for each in box), order),
            Upload(id(self), size + -size % 4, read),
        )
        walked = View.of(upload, dtype, (*(lengths[k] for k in order), channels))
        strides = (*(walked.strides[order.index(k)] for k in range(len(order))), dtype.itemsize)
        laid_out = ArrayInput.of(View(upload, dtype, (*lengths, channels), strides), self.device)
        laid_out = laid_out.with_rows_as_channels().broadcast_to(wanted)
        own = Chunk((*whole_box(wanted), chunk.box[-1]), chunk.axes)
        return attrs.evolve(laid_out, signature=self.signature).place(own)


def _as_words(chunk: np.ndarray[Any, Any], dtype: DType) -> np.ndarray[Any, Any]:
    """A chunk's bytes in whole words, copied only if strided, byte-swapped or of an odd size."""
    if chunk.flags.c_contiguous and chunk.dtype == dtype and chunk.nbytes % 4 == 0:
        return chunk.reshape(-1).view(np.uint8)
    words = np.zeros(chunk.nbytes + -chunk.nbytes % 4, np.uint8)
    np.copyto(np.ndarray(chunk.shape, dtype, words), chunk, "equiv")
    return words


def accept_host(source: Any) -> list[Any]:
    host_array(source)
    return []


def open_host(source: Any, device: wgpu.GPUDevice, facts: Mapping[str, Any]) -> HostInput:
    array = host_array(source)
    return HostInput(array_signature(device, array.dtype, 1, True), array.shape, device, array)
