"""What the library needs of wgpu's private names.

wgpu has no public way to find a resource's device or a pass's encoder, to tell whether a resource
was destroyed, or to see that a map has finished without an event loop.
"""

from __future__ import annotations

import _thread
import atexit
import functools
import itertools
import threading
import weakref
from typing import Any

import wgpu
from wgpu.backends.wgpu_native import GPUCanvasContext, GPUCommandEncoder
from wgpu.backends.wgpu_native._api import libf as checked
from wgpu.backends.wgpu_native._ffi import ffi, lib

from gpureduce.gpu._c_types import parse_c_types

parse_c_types()


# Held from the check of a submit's resources to the submit, and while anything is destroyed.
submit_lock = threading.RLock()
# Counts the objects destroyed. While it stays the same, a resource that was alive still is.
destructions = 0


def _count_calls(name: str) -> None:
    """Wraps the C function and not the `destroy` method, which a user may have bound already."""
    destroy = getattr(checked, name)

    def counted(*arguments: Any) -> None:
        global destructions
        with submit_lock:
            destructions += 1
            destroy(*arguments)

    setattr(checked, name, counted)


for _name in "wgpuBufferDestroy", "wgpuTextureDestroy", "wgpuDeviceDestroy":
    _count_calls(_name)


def _count_ends_of_frames(name: str) -> None:
    """Wraps a method that ends a window's texture, which wgpu does without any `destroy`."""
    end = getattr(GPUCanvasContext, name)

    def counted(context: Any) -> None:
        global destructions
        if context._texture is None:
            end(context)
            return
        with submit_lock:
            # Counting every frame would make all works check their resources in every frame.
            destructions += hasattr(context._texture, "_gpureduce_alive_at")
            end(context)

    setattr(GPUCanvasContext, name, counted)


for _name in "_present_screen", "_drop_texture":
    _count_ends_of_frames(_name)


_begin_compute_pass = GPUCommandEncoder.begin_compute_pass


@functools.wraps(_begin_compute_pass)
def _begin_pass_that_knows_its_encoder(encoder: Any, **options: Any) -> Any:
    compute_pass = _begin_compute_pass(encoder, **options)
    compute_pass._gpureduce_encoder = weakref.ref(encoder)
    return compute_pass


GPUCommandEncoder.begin_compute_pass = _begin_pass_that_knows_its_encoder


def notes_on_encoder(compute_pass: wgpu.GPUComputePassEncoder) -> dict[Any, Any]:
    """A dict that all passes of one command encoder share."""
    reference = getattr(compute_pass, "_gpureduce_encoder", None)
    holder = (reference and reference()) or compute_pass
    notes: dict[Any, Any] = vars(holder).setdefault("_gpureduce_notes", {})
    return notes


def is_released(resource: wgpu.GPUObjectBase) -> bool:
    """True for a canvas's texture that the canvas has let go of."""
    return resource._internal is None


def device_of(resource: wgpu.GPUObjectBase) -> wgpu.GPUDevice:
    return resource._device


def is_running(device: wgpu.GPUDevice) -> bool:
    """False once the device is destroyed, and in a forked child, which has no poll thread."""
    poller = device._poller
    return poller is not None and bool(poller.is_alive())


def poll(device: wgpu.GPUDevice) -> None:
    """Runs the callbacks of finished maps. It never waits."""
    lib.wgpuDevicePoll(device._internal, False, ffi.NULL)


def timestamp_period(device: wgpu.GPUDevice) -> float:
    """Nanoseconds per tick."""
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))


# A probe makes and drops a native object that refers to a resource, which raises GPUValidationError
# if the resource was destroyed. Going through wgpu's Python classes costs ten times as much.


def probe_texture(texture: wgpu.GPUTexture) -> None:
    lib.wgpuTextureViewRelease(checked.wgpuTextureCreateView(texture._internal, ffi.NULL))


def probe_buffer(buffer: wgpu.GPUBuffer, layout: wgpu.GPUBindGroupLayout) -> None:
    """`layout` has one buffer binding, number 0, of a kind that the buffer's usage allows."""
    entry = ffi.new("WGPUBindGroupEntry *", {"buffer": buffer._internal, "size": 4})
    fields = {"layout": layout._internal, "entryCount": 1, "entries": entry}
    descriptor = ffi.new("WGPUBindGroupDescriptor *", fields)
    group = checked.wgpuDeviceCreateBindGroup(buffer._device._internal, descriptor)
    lib.wgpuBindGroupRelease(group)


def probe_unbindable_buffer(buffer: wgpu.GPUBuffer) -> None:
    """Unmapping a buffer that is not mapped always fails, and the error says if it is destroyed."""
    try:
        checked.wgpuBufferUnmap(buffer._internal)
    except wgpu.GPUValidationError as error:
        if not str(error).rstrip().endswith("is not mapped"):
            raise


MAPPED: int = lib.WGPUMapAsyncStatus_Success
_map_numbers = itertools.count(1)
_maps_in_flight: dict[int, BufferMap] = {}


def _on_mapped(status: int, _message: Any, number: Any, _unused: Any) -> None:
    key = int(ffi.cast("size_t", number))
    # Python handles signals at calls, and the rest has none, so nothing interrupts it.
    pending = _maps_in_flight[key]
    del _maps_in_flight[key]
    pending.status = status


def _on_interrupted(kind: type, error: BaseException, traceback: Any) -> None:
    """A Ctrl-C during a submit or a poll is raised in `_on_mapped`, and cannot pass the driver.

    Without this, the map would be awaited for ever, and the Ctrl-C lost.
    """
    given = traceback.tb_frame.f_locals
    _on_mapped(given["status"], None, given["number"], None)
    if kind is not KeyboardInterrupt:
        raise error
    # From another thread, so that it arrives after this callback has returned.
    _thread.start_new_thread(_thread.interrupt_main, ())


_map_callback = ffi.callback(
    "void(WGPUMapAsyncStatus, WGPUStringView, void *, void *)", _on_mapped, onerror=_on_interrupted
)


used_devices: weakref.WeakSet[wgpu.GPUDevice] = weakref.WeakSet()


@atexit.register
def _finish_work() -> None:
    """Waits at exit for the work in flight.

    Otherwise a map's callback would run during Python's teardown, and a CPU driver would crash if
    its libraries were unloaded while it works.
    """
    mapped = [pending.buffer for pending in list(_maps_in_flight.values())]
    for device in filter(is_running, {*used_devices, *map(device_of, mapped)}):
        lib.wgpuDevicePoll(device._internal, True, ffi.NULL)
    for buffer in mapped:
        if not is_running(device_of(buffer)):
            # Its map cannot be finished, and releasing the buffer would run the callback.
            buffer._internal = None


class BufferMap:
    """Maps a whole buffer, as its usage allows, after the submits that use it.

    Unlike `map_async`, it neither submits nor wakes wgpu's poll thread, whose blocking poll holds
    up the next submit until the GPU is idle.
    """

    def __init__(self, buffer: wgpu.GPUBuffer) -> None:
        self.buffer = buffer
        self.status: int | None = None
        self._number = next(_map_numbers)
        self._size = buffer.size
        is_read = buffer.usage & wgpu.BufferUsage.MAP_READ
        self._mode = lib.WGPUMapMode_Read if is_read else lib.WGPUMapMode_Write
        self._request = ffi.new(
            "WGPUBufferMapCallbackInfo *",
            {
                "mode": lib.WGPUCallbackMode_AllowProcessEvents,
                "callback": _map_callback,
                "userdata1": ffi.cast("void *", self._number),
            },
        )[0]

    def start(self) -> None:
        self.status = None
        _maps_in_flight[self._number] = self
        checked.wgpuBufferMapAsync(self.buffer._internal, self._mode, 0, self._size, self._request)

    def take(self) -> bytearray:
        """Copies the bytes out and unmaps the buffer."""
        handle, size = self.buffer._internal, self._size
        data = bytearray(ffi.buffer(lib.wgpuBufferGetConstMappedRange(handle, 0, size), size))
        lib.wgpuBufferUnmap(handle)
        return data

    def writable(self) -> Any:
        """The mapped memory itself. Touching it after `unmap` would crash."""
        address = lib.wgpuBufferGetMappedRange(self.buffer._internal, 0, self._size)
        return ffi.buffer(address, self._size)

    def unmap(self) -> None:
        checked.wgpuBufferUnmap(self.buffer._internal)
