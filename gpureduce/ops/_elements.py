"""The element types that shaders compute with."""

from __future__ import annotations

from typing import Any

import numpy as np
import wgpu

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


def widened(dtype: DType) -> DType:
    """The type that a shader holds an element in. A bool is 0 or 1."""
    if dtype.itemsize >= 4:
        return dtype
    return DTYPES[{"b": "u32", "u": "u32", "i": "i32"}.get(dtype.kind, "f32")]


def _type_flags(prefix: str, dtype: DType, device: wgpu.GPUDevice) -> Code:
    if dtype.itemsize == 8:
        # Floats are ordered and classified by their bits, so float64 needs both.
        needed = {"shader-int64", "shader-f64"} if dtype.kind == "f" else {"shader-int64"}
        require_features(device, needed, f"{dtype} elements", "convert the data to 32 bits")
    switches = {
        "INTEGER": dtype.kind != "f",
        "UNSIGNED": dtype.kind == "u",
        "64": dtype.itemsize == 8,
    }
    return flags(**{f"{prefix}_{name}": on for name, on in switches.items()})


def stored_code(dtype: DType, device: wgpu.GPUDevice) -> Code:
    """Makes `gpureduce::load::quad::Stored` this type."""
    return _type_flags("STORED", dtype, device)


def value_code(dtype: DType, device: wgpu.GPUDevice) -> Code:
    """Makes `gpureduce::element::Value` this type."""
    real_64 = dtype.itemsize == 8 and "shader-f64" in device.features
    return _type_flags("VALUE", dtype, device) | flags(REAL_64=real_64)
