"""The element types that shaders compute with."""

from __future__ import annotations

from typing import Any

import numpy as np
import wgpu

from gpureduce._errors import ArgumentTypeError, DeviceError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, flags

DTYPES: dict[str, DType] = {
    "f32": np.dtype(np.float32),
    "i32": np.dtype(np.int32),
    "u32": np.dtype(np.uint32),
    "f64": np.dtype(np.float64),
    "i64": np.dtype(np.int64),
    "u64": np.dtype(np.uint64),
    "bool": np.dtype(np.bool_),
}
WGSL_NAMES = {dtype: name for name, dtype in DTYPES.items()}


_ELEMENTS = (
    *("float16", "bfloat16", "float32", "int8", "int16", "int32", "bool"),
    *("uint8", "uint16", "uint32", "float64", "int64", "uint64"),
)


def element_dtype(value: Any, name: str) -> DType:
    try:
        dtype: DType | None = None if value is None else np.dtype(value)
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or dtype.name not in _ELEMENTS or not dtype.isnative:
        raise ArgumentTypeError(
            f"{name} must be one of {', '.join(_ELEMENTS)}, in native byte order, not {value!r}"
        )
    return dtype


def widened(dtype: DType) -> DType:
    """The type that a shader holds an element in. A bool is 0 or 1."""
    if dtype.itemsize >= 4:
        return dtype
    return DTYPES[{"b": "u32", "u": "u32", "i": "i32"}.get(dtype.kind, "f32")]


def _features_for(dtype: DType) -> set[str]:
    # Floats are ordered and classified by their bits, so float64 needs both.
    return {"shader-int64", "shader-f64"} if dtype.kind == "f" else {"shader-int64"}


def is_soft(dtype: DType, device: wgpu.GPUDevice) -> bool:
    """Whether the device lacks the type, so that shaders compute with its two words."""
    return dtype.itemsize == 8 and not _features_for(dtype) <= device.features


def held_type(dtype: DType, device: wgpu.GPUDevice) -> str:
    """The WGSL type in which an input gives an element.

    The constructor `Value(x)` takes that type.
    """
    return "vec2u" if is_soft(dtype, device) else WGSL_NAMES[widened(dtype)]


def value_code(
    dtype: DType, device: wgpu.GPUDevice, *, always_real_64: bool = False
) -> ShaderParts:
    """The conditions that make `gpureduce::element::Value` this type.

    `Real` is the type of means. On a device with 64-bit integers but no float64, the `Real` of such
    integers is f32, so that a user's operator can apply WGSL's operators to it. With
    `always_real_64` it is a soft float64.
    """
    kind, is_long = widened(dtype).kind, dtype.itemsize == 8
    has_f64 = not is_soft(DTYPES["f64"], device)
    soft_real = is_soft(dtype, device) or (is_long and always_real_64 and not has_f64)
    return flags(
        VALUE_INTEGER=kind != "f",
        VALUE_UNSIGNED=kind == "u",
        VALUE_64=is_long,
        VALUE_SOFT=is_soft(dtype, device),
        REAL_64=is_long and (has_f64 or soft_real),
        REAL_SOFT=soft_real,
    )


def lacking_type(subject: str, dtype: DType, details: str = "") -> DeviceError:
    """The error for a user's WGSL on a device that lacks the elements' 64-bit type."""
    apple = " Apple GPUs lack float64." if dtype.kind == "f" else ""
    return DeviceError(
        f"{subject} cannot take {dtype} elements on this device, which would need the features "
        f"{' and '.join(sorted(_features_for(dtype)))}.{apple} Write it as a Python function, "
        "which needs no feature. gr.default_device() has the features if its GPU does." + details
    )
