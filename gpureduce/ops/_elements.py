"""The element types that shaders compute with."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import wgpu

from gpureduce._errors import ArgumentTypeError
from gpureduce.gpu._code import Code, flags
from gpureduce.gpu._device import require_features

DType = np.dtype[Any]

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


@functools.cache
def _is_element(dtype: DType) -> bool:
    return dtype.name in _ELEMENTS and dtype.isnative


def element_dtype(value: Any, name: str) -> DType:
    try:
        dtype: DType | None = None if value is None else np.dtype(value)
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or not _is_element(dtype):
        raise ArgumentTypeError(
            f"{name} must be one of {', '.join(_ELEMENTS)}, in native byte order, not {value!r}"
        )
    return dtype


def widened(dtype: DType) -> DType:
    """The type that a shader holds an element in. A bool is 0 or 1."""
    if dtype.itemsize >= 4:
        return dtype
    return DTYPES[{"b": "u32", "u": "u32", "i": "i32"}.get(dtype.kind, "f32")]


def held_type(dtype: DType, device: wgpu.GPUDevice) -> str:
    """The WGSL type that holds an element, if the device has it."""
    if dtype.itemsize == 8:
        # Floats are ordered and classified by their bits, so float64 needs both.
        needed = {"shader-int64", "shader-f64"} if dtype.kind == "f" else {"shader-int64"}
        require_features(device, needed, f"{dtype} elements", "convert the data to 32 bits")
    return WGSL_NAMES[widened(dtype)]


def value_code(dtype: DType, device: wgpu.GPUDevice) -> Code:
    """Makes `gpureduce::element::Value` this type."""
    name = held_type(dtype, device)
    return flags(
        VALUE_INTEGER=name[0] != "f",
        VALUE_UNSIGNED=name[0] == "u",
        VALUE_64=dtype.itemsize == 8,
        REAL_64=dtype.itemsize == 8 and "shader-f64" in device.features,
    )
