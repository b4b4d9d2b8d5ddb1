"""safetensors files."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from gpureduce._boxes import Box
from gpureduce._errors import ArgumentError
from gpureduce._extras import require_extra
from gpureduce._typing import NumPyArray
from gpureduce.tensors._contents import BoxReader, Contents
from gpureduce.tensors._names import numbers_by_value

_KINDS = {"F": "float", "BF": "bfloat", "I": "int", "U": "uint", "C": "complex"}
_FLOAT8 = {
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
}


def open_safetensors(path: Path) -> dict[str, Contents]:
    require_extra("tensors", "a safetensors file", "safetensors", "ml_dtypes")
    import ml_dtypes  # noqa: F401  (it teaches NumPy the names of bfloat16 and float8)
    import safetensors

    file: Any = safetensors.safe_open(path, framework="numpy")
    found: dict[str, Contents] = {}
    # safetensors has checked that the tensors lie end to end, up to the end of the file.
    offset = path.stat().st_size
    for name in reversed(file.offset_keys()):
        part = file.get_slice(name)
        code, shape = part.get_dtype(), tuple(part.get_shape())
        offset -= math.prod(shape) * _bits(code) // 8
        if code in _FLOAT8:
            found[name] = _widened(np.memmap(path, _FLOAT8[code], "r", offset, shape))
        elif code == "BOOL" or _bits(code) >= 8:
            kind = "bool" if code == "BOOL" else f"{_KINDS[code.rstrip('0123456789')]}{_bits(code)}"
            found[name] = BoxReader(shape, np.dtype(kind), part.__getitem__)
        else:
            found[name] = _unreadable(path, shape, code)
    return {name: found[name] for name in sorted(found, key=numbers_by_value)}


def _bits(code: str) -> int:
    return int(width[0]) if (width := re.search(r"\d+", code)) else 8


def _widened(mapped: NumPyArray) -> BoxReader:
    """safetensors cannot give float8 to NumPy. float32 holds every such value exactly."""
    dtype = np.dtype(np.float32)
    return BoxReader(
        mapped.shape, dtype, lambda box: np.asarray(mapped[box], dtype), mapped.dtype.name
    )


def _unreadable(path: Path, shape: tuple[int, ...], code: str) -> BoxReader:
    def refuse(box: Box) -> NumPyArray:
        raise ArgumentError(
            f"{path}: the packed type {code} cannot be read; save it as a wider one"
        )

    return BoxReader(shape, np.dtype(np.float32), refuse, code)
