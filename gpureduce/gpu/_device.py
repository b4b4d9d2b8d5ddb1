"""The library's own device, and what it knows and keeps about any device."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

import wgpu

from gpureduce._checks import instance_of
from gpureduce._errors import DeviceError
from gpureduce.gpu import _native

T = TypeVar("T")

_USEFUL_FEATURES = frozenset(
    {
        "subgroup",
        "timestamp-query",
        "shader-f16",
        "shader-f64",
        "shader-int64",
        "float32-filterable",
        "depth32float-stencil8",
        "texture-format16bit-norm",
        "texture-compression-bc",
        "texture-compression-etc2",
        "texture-compression-astc",
    }
)

_NO_ADAPTER = (
    "no GPU adapter was found. Install your GPU's Vulkan, Metal or DirectX 12 driver. To run on "
    "the CPU on Debian or Ubuntu: sudo apt-get install mesa-vulkan-drivers libvulkan1"
)

# fold/workgroup.wesl unrolls its tree for at most this many threads.
_MAX_THREADS = 4096

_lock = threading.RLock()
_default: wgpu.GPUDevice | None = None


def request_adapter() -> wgpu.GPUAdapter:
    try:
        return wgpu.gpu.request_adapter_sync(power_preference="high-performance")
    except RuntimeError as error:
        raise DeviceError(_NO_ADAPTER) from error


def request_device(adapter: wgpu.GPUAdapter) -> wgpu.GPUDevice:
    features = sorted(_USEFUL_FEATURES & adapter.features)
    return adapter.request_device_sync(label="gpureduce", required_features=features)


def default_device() -> wgpu.GPUDevice:
    """Gives the library's own device, made on first use with every feature that it can use.

    It is not `wgpu.get_default_device()`, which pygfx must be the first to ask for.

    Returns:
        The device that works use for host arrays, unless they are given another.

    Examples:
        >>> buffer = gr.default_device().create_buffer(size=16, usage="STORAGE")
        >>> print(gr.reduce(buffer, ops.count))
        4
    """
    global _default
    with _lock:
        if _default is None:
            _default = request_device(request_adapter())
    check_running(_default)
    return _default


def check_running(device: wgpu.GPUDevice) -> None:
    if not _native.is_running(device):
        raise DeviceError(
            "the device was destroyed, or was inherited through fork(), where GPU work hangs. "
            "Use a new device, and start processes with multiprocessing's 'spawn' method"
        )


def kept_on(device: wgpu.GPUDevice, make: Callable[[wgpu.GPUDevice], T]) -> T:
    """What `make` gives for this device, made once.

    The value is kept on the device itself, since a table here would keep the device alive.
    """
    try:
        value: T = device._gpureduce[make]
    except (AttributeError, KeyError):
        _native.used_devices.add(device)
        value = vars(device).setdefault("_gpureduce", {}).setdefault(make, make(device))
    return value


def backend_of(device: wgpu.GPUDevice) -> str:
    return str(device.adapter.info["backend_type"])


def is_opengl(device: wgpu.GPUDevice) -> bool:
    return backend_of(device).startswith("OpenGL")


def is_cpu(device: wgpu.GPUDevice) -> bool:
    return bool(device.adapter.info["adapter_type"] == "CPU")


def binding_alignment(device: wgpu.GPUDevice) -> int:
    """A binding starts at a multiple of this, which is at least one load of four doubles."""
    return int(max(device.limits["min-storage-buffer-offset-alignment"], 32))


def binding_limit(device: wgpu.GPUDevice) -> int:
    """The most bytes of a buffer that one binding reaches."""
    return int(device.limits["max-storage-buffer-binding-size"])


def most_threads(device: wgpu.GPUDevice) -> int:
    """The largest workgroup. All have one dimension, whatever the shape of their tile."""
    names = ("max-compute-invocations-per-workgroup", "max-compute-workgroup-size-x")
    return int(min(_MAX_THREADS, *(device.limits[name] for name in names)))


def chosen_device(device: wgpu.GPUDevice | None) -> wgpu.GPUDevice:
    """The device that a user gave, or else the default."""
    if device is None:
        return default_device()
    return instance_of(wgpu.GPUDevice, "a wgpu.GPUDevice")(device, "device")
