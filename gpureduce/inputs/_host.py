"""Arrays in host memory, and their way to the GPU in chunks of bounded size."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Box, Shape, box_shape, runs, whole_box
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.inputs._array import ArrayInput, array_form
from gpureduce.inputs._described import is_from_renderer
from gpureduce.inputs._input import Input, Placement, Window
from gpureduce.ops._elements import DType, element_dtype
from gpureduce.runtime._on_gpu import OnGpu, holds_gpu_values
from gpureduce.runtime._recording import Upload
from gpureduce.runtime._view import View

CHUNK_BYTES = 32 << 20


@attrs.frozen(eq=False)
class HostArray:
    """A NumPy array, or anything that gives NumPy arrays when sliced. It is never read whole."""

    data: Any
    shape: Shape
    # In native byte order, whatever that of `data`.
    dtype: DType
    # Called with the size of each chunk that is read, to report progress.
    on_read: Callable[[int], object] = id

    @property
    def is_masked(self) -> bool:
        # A Dask array tells the type of its chunks by an empty one.
        return np.ma.isMaskedArray(getattr(self.data, "_meta", self.data))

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

    def chunks(self) -> Iterator[np.ndarray[Any, Any]]:
        """In row-major order."""
        return map(self.read, runs(self.shape, max(CHUNK_BYTES // self.dtype.itemsize, 1)))

    def read(self, box: Box) -> np.ndarray[Any, Any]:
        # Without the ellipsis, an array of no axes would give a scalar, and lose its mask.
        index = (*box, ...) if isinstance(self.data, np.ndarray) else box
        part = self.data[index]
        # Under Dask's query planning, its arrays have no `__array__`.
        part = part if dask_array_in(part) is None else part.compute()
        chunk: np.ndarray[Any, Any] = np.asanyarray(part)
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
    """Whether `host_array` is the way to read it. A list may hold textures instead."""
    if isinstance(source, wgpu.GPUObjectBase | OnGpu):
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


def host_array(source: Any) -> HostArray:
    if isinstance(source, HostArray):
        return source
    if holds_gpu_values(source):
        raise ArgumentTypeError(
            "a list cannot hold gr.Arrays or works; read several with gr.zip, or copy them to the "
            "host with np.asarray"
        )
    if hasattr(source, "_lazy_array"):
        data = source._lazy_array()
    elif (data := dask_array_in(source)) is not None:
        check_chunk_sizes(data)
    else:
        try:
            data = _without_torch(source)
            data = data if isinstance(data, _Widened) else np.asanyarray(data)
        except (TypeError, ValueError) as error:
            raise ArgumentTypeError(f"NumPy cannot make an array of the source: {error}") from error
    return HostArray(data, tuple(map(int, data.shape)), native_dtype(data.dtype))


def dask_array_in(source: Any) -> Any:
    """The Dask array that the source is, or that it wraps as an xarray does. Else None."""
    # Whoever holds one has imported Dask.
    dask_array = getattr(sys.modules.get("dask.array"), "Array", ())
    if type(source).__module__.startswith("xarray") and getattr(source, "chunks", None):
        source = getattr(source, "data", None)
    return source if isinstance(source, dask_array) else None


def check_chunk_sizes(array: Any) -> None:
    if any(math.isnan(length) for length in array.shape):
        raise ArgumentError("the array's chunk sizes are unknown; call its compute_chunk_sizes()")


def _without_torch(source: Any) -> Any:
    """PyTorch gives NumPy neither a tensor that requires a gradient, nor one of bfloat16."""
    torch: Any = sys.modules.get("torch")
    if torch is None or not isinstance(source, torch.Tensor):
        return source
    if source.device.type != "cpu":
        raise ArgumentTypeError(f"the tensor is on {source.device}; pass tensor.cpu()")
    tensor = source.detach().resolve_neg()
    return _Widened(tensor) if tensor.dtype == torch.bfloat16 else tensor


@attrs.frozen
class _Widened:
    """A bfloat16 tensor as float32, which is exact, a chunk at a time."""

    tensor: Any
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> Any:
        return self.tensor.shape

    def __getitem__(self, box: Box) -> Any:
        return self.tensor[box].float().numpy()


def native_dtype(dtype: Any) -> DType:
    dtype = np.dtype(dtype)
    if dtype.hasobject:
        raise ArgumentTypeError(
            "the source holds Python objects that are not numbers, or integers past 64 bits; "
            "convert it with np.asarray(source, dtype=float)"
        )
    try:
        return element_dtype(dtype if dtype.isnative else dtype.newbyteorder(), "dtype")
    except ArgumentTypeError:
        raise ArgumentTypeError(
            "an array's dtype must be one of bool, the integers, bfloat16 and the floats of 16 to "
            f"64 bits, not {dtype}; convert it with astype"
        ) from None


@attrs.frozen(eq=False)
class HostInput(Input):
    """Each window is a chunk, uploaded in the order in which it is walked."""

    device: wgpu.GPUDevice
    array: HostArray
    # Makes the array to upload from a chunk: its data, its mask, or a conversion of them.
    part: Callable[[Any], Any] = np.asarray
    # Each window's upload is kept, so that work which reads it several times can upload it once.
    _uploads: dict[object, Upload] = attrs.field(factory=dict, init=False)

    def converted(self, dtype: DType, convert: Callable[[Any], Any]) -> HostInput:
        form = array_form(self.device, dtype, 1, True)
        return HostInput(form, self.shape, self.device, self.array, convert)

    @property
    def most(self) -> int:
        laid_out = ArrayInput.of(View.of(None, self.form.element, (2,)), self.device)
        return min(CHUNK_BYTES // self.form.element.itemsize, laid_out.most)

    @property
    def memory_order(self) -> tuple[int, ...]:
        return self.array.memory_order

    @property
    def is_packed(self) -> bool:
        return True

    def place(self, window: Window) -> Placement:
        box, dtype = window.box[:-1], self.form.element
        order = tuple(range(len(box))) if window.axes is None else window.axes.order[:-1]
        lengths = box_shape(box)
        size = math.prod(lengths) * dtype.itemsize
        array, part = self.array, self.part

        def read() -> np.ndarray[Any, Any]:
            chunk = array.read(box)
            array.on_read(chunk.size * (part is np.asarray))
            return _as_words(part(chunk).transpose(order), dtype)

        upload = self._uploads.setdefault(
            (lengths, tuple(each.start for each in box), order),
            Upload(id(self), size + -size % 4, read),
        )
        walked = View.of(upload, dtype, tuple(lengths[k] for k in order))
        strides = tuple(walked.strides[order.index(k)] for k in range(len(order)))
        chunk = ArrayInput.of(View(upload, dtype, lengths, strides), self.device)
        own = Window((*whole_box(lengths), window.box[-1]), window.axes)
        return attrs.evolve(chunk, form=self.form).place(own)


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
    return HostInput(array_form(device, array.dtype, 1, True), array.shape, device, array)
