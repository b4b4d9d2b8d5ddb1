"""Keeps the reducers of `gr.reduce` between calls, without their sources."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._keys import key_of
from gpureduce.api._reduce_buffer import ReduceBuffer
from gpureduce.gpu import _direct, _native
from gpureduce.gpu._device import binding_limit, check_running, default_device, kept_on
from gpureduce.gpu._dispatch import storage_buffer
from gpureduce.inputs import _host
from gpureduce.inputs._sources import members_of
from gpureduce.ops._binop import BinOp
from gpureduce.policy import _table
from gpureduce.runtime._array import Array

_MOST_IDLE = 32
# A reducer whose own buffers take more is not kept.
_MOST_IDLE_BYTES = 1 << 20
# A host array up to this size is written to a kept buffer, and reduced from there.
_SMALL_ARRAY_BYTES = 256 << 10


@attrs.define(eq=False)
class _Idle:
    work: Any
    # For the properties that still hold plain values of the last call, the keys of those values.
    kept: dict[str, Hashable] = attrs.Factory(dict)


def _new_pool(device: wgpu.GPUDevice) -> OrderedDict[Hashable, _Idle]:
    return OrderedDict()


def reduce_once(reducer: Any, source: Any, op: BinOp, properties: Mapping[str, Any]) -> Any:
    """What `reducer(source, op, **properties).reduce_sync()` gives."""
    device = _device_for(source, properties.get("device"))
    is_small = device is not None and _is_small_array(source, properties, device)
    if (
        device is None
        or (type(source) is _host.HostArray and not is_small)
        or not isinstance(op, BinOp)
        or properties.get("pipeline_cache") is not None
    ):
        with reducer(source, op, **properties) as work:
            return work.reduce_sync()

    check_running(device)
    pool = kept_on(device, _new_pool)
    key = reducer, is_small, op, _table.policy_of(device), *properties
    # Taking the reducer out keeps other threads from using it. After an error it is not put back.
    idle = pool.pop(key, None)
    if is_small:
        reducer, source = ReduceBuffer, _uploaded(source.data, device, idle and idle.work.source)
    plain = {name: key_of(value, []) for name, value in properties.items() if _is_plain(value)}
    changing = [name for name in properties if name not in ("device", "pipeline_cache")]
    if idle is None:
        idle = _Idle(reducer(source, op, **properties))
    else:
        if source is not idle.work.source:
            idle.work.source = source
        for name in changing:
            if name not in plain or name not in idle.kept or plain[name] != idle.kept[name]:
                setattr(idle.work, name, properties[name])
    work, idle.kept = idle.work, plain
    result = work.reduce_sync()

    if work._engine.byte_size <= _MOST_IDLE_BYTES and not work._links.get("op"):
        _empty(work, [name for name in changing if name not in plain], keeps_source=is_small)
        pool[key] = idle
        if len(pool) > _MOST_IDLE:
            with contextlib.suppress(KeyError):
                pool.popitem(last=False)
    return result


def _empty(work: Any, names: list[str], *, keeps_source: bool) -> None:
    """Drops the caller's objects. None is no valid source, so that check is bypassed."""
    for name in names:
        setattr(work, name, attrs.fields_dict(type(work))[name].default)
    if not keeps_source:
        object.__setattr__(work, "source", None)
    if names or not keeps_source:
        work._let_go()


def _is_plain(value: Any) -> bool:
    """Whether a value cannot change, and refers to nothing that the caller may want freed."""
    if type(value) is tuple:
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.number | np.dtype)


def _device_for(source: Any, given: Any) -> wgpu.GPUDevice | None:
    """The device that the reducer would use, or None if only the reducer can tell."""
    if callable(source):
        return None
    if given is not None:
        return given if isinstance(given, wgpu.GPUDevice) else None
    source = members_of(source)[0]
    while isinstance(source, list | tuple) and source:
        source = source[0]
    if isinstance(source, wgpu.GPUObjectBase):
        return _native.device_of(source)
    if type(source) is _host.HostArray:
        return default_device()
    return source._device if isinstance(source, Array) and not source._work else None


def _is_small_array(source: Any, properties: Mapping[str, Any], device: wgpu.GPUDevice) -> bool:
    if type(source) is not _host.HostArray or source.on_read is not id:
        return False
    data = source.data
    return (
        type(data) is np.ndarray
        and data.ndim > 0
        and data.flags.c_contiguous
        and data.dtype.kind in "biuf"
        and data.dtype.isnative
        and 0 < data.nbytes <= min(_SMALL_ARRAY_BYTES, _host.CHUNK_BYTES)
        and binding_limit(device) >= _SMALL_ARRAY_BYTES
        # Other arrays among the properties are left to the reducer of host arrays.
        and all(_is_plain(each) or callable(each) or each is device for each in properties.values())
    )


def _uploaded(data: np.ndarray[Any, Any], device: wgpu.GPUDevice, earlier: Any) -> Array:
    """Uploads `data`, into the buffer of the last call's `Array` if there is one."""
    if earlier is not None:
        view = earlier._view()
        buffer, is_alike = view.buffer, (view.dtype, view.shape) == (data.dtype, data.shape)
    else:
        usage = wgpu.BufferUsage.COPY_DST
        buffer, is_alike = storage_buffer(device, _SMALL_ARRAY_BYTES, "an array", usage), False
    _direct.write_buffer(buffer, 0, data.tobytes() + bytes(-data.nbytes % 4))
    return earlier if is_alike else Array(buffer, data.dtype, data.shape)
