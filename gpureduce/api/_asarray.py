"""`asarray`, which uploads a host array."""

from __future__ import annotations

from typing import Any

import numpy as np
import wgpu

from gpureduce._advice import advising, for_source
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.api._types import HostSource
from gpureduce.gpu._device import check_running, chosen_device
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.inputs import _host
from gpureduce.inputs._described import is_from_renderer
from gpureduce.inputs._sources import Zipped
from gpureduce.ir._param import Capturable
from gpureduce.runtime._array import Array, array_dtype, keep_type
from gpureduce.runtime._view import View

_USAGE = wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST | wgpu.BufferUsage.VERTEX


@advising
def asarray(source: HostSource, *, device: wgpu.GPUDevice | None = None) -> Array:
    """Uploads a host array once, so that works need not upload it at each use.

    Args:
        source: A host array with no mask, which may be structured. An `Array` stays as it is, and a
            work gives its `output`.
        device: The device to upload to. The default is `gr.default_device()`.

    Returns:
        An `Array` over a new buffer, which can also serve as a vertex buffer.

    Examples:
        >>> gr.asarray(np.zeros((4, 3), np.float32))
        <Array float32 (4, 3)>
    """
    if isinstance(source, Capturable):
        array: Array = source._captured()
        if device is not None and array._device is not device:
            raise ArgumentError("the array belongs to another device; upload its numpy() instead")
        return array
    if refusal := _refusal(source):
        raise ArgumentTypeError(f"asarray uploads host arrays, not {refusal}")
    device = chosen_device(device)
    check_running(device)
    if isinstance(source, np.ndarray) and source.dtype.names:
        dtype = _readable(array_dtype(source.dtype))
        host = _host.HostArray(source.astype(dtype, copy=False), source.shape, dtype)
    else:
        host = _host.host_array(source)
    if host.is_masked:
        raise ArgumentTypeError("a gr.Array has no mask; upload the array's filled() data")
    size = host.size * host.dtype.itemsize
    buffer = storage_buffer(device, size + -size % 4, "an array", _USAGE)
    array = Array._over(View.of(buffer, host.dtype, host.shape))
    keep_type(array._view())
    flat, start = array.reshape(-1), 0
    for chunk in host.chunks():
        flat[start : (start := start + chunk.size)].write(chunk.reshape(-1))
    return array


def _refusal(source: Any) -> str | None:
    """What the source is and what to do with it, if it is not for uploading."""
    as_it_is = "give it to a work as it is, as in gr.reduce(source, ops.max)"
    if isinstance(source, wgpu.GPUBuffer):
        return "a buffer; gr.Array(buffer, dtype) describes a buffer"
    if isinstance(source, wgpu.GPUObjectBase):
        return f"a {type(source).__name__}, which is on the GPU already; {as_it_is}"
    if hasattr(source, "_describe"):
        return (
            f"a pygfx source, whose data is on the GPU already; {as_it_is}. For a gr.Array of a "
            "buffer's present items, write source[...]()"
        )
    if is_from_renderer(source):
        return f"a renderer's {type(source).__name__}; works read gpureduce.pygfx.source(resource)"
    if callable(source):
        return f"a function; call it, or {as_it_is}"
    if isinstance(source, Zipped):
        return "a zip; upload each member, as in gr.zip(gr.asarray(a), gr.asarray(b))"
    if (advice := for_source(source)) or source is None:
        return f"{type(source).__name__}{advice}"
    return None


def _readable(dtype: DType) -> DType:
    """The type in native byte order.

    A packed struct is padded only if shaders could not read a field.
    """
    dtype = dtype.newbyteorder("=")
    return dtype if _is_aligned(dtype, 0) else _aligned(dtype)


def _is_aligned(dtype: DType, offsets: int) -> bool:
    """`offsets` is the bitwise or of every offset and stride that leads to this field."""
    fields: Any = dtype.base.fields
    if fields is None:
        return offsets % min(dtype.base.alignment, 4) == 0
    offsets |= dtype.base.itemsize
    return all(_is_aligned(field, offsets | offset) for field, offset, *_ in fields.values())


def _aligned(dtype: DType) -> DType:
    if dtype.base.names is None:
        return dtype
    fields = [(name, _aligned(dtype.base[name])) for name in dtype.base.names]
    return np.dtype((np.dtype(fields, align=True), dtype.shape))
