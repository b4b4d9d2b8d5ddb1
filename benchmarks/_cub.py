"""Builds _cub.cu with nvcc, and calls its algorithms on CuPy's arrays."""

from __future__ import annotations

import ctypes
import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

_SOURCE = Path(__file__).with_suffix(".cu")
_SCRATCH_BYTES = 320 << 20


class Call(ctypes.Structure):
    _fields_ = (
        ("scratch", ctypes.c_void_p),
        ("scratch_bytes", ctypes.c_size_t),
        ("input", ctypes.c_void_p),
        ("out", ctypes.c_void_p),
        ("other", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
        ("length", ctypes.c_int),
        ("count", ctypes.c_int),
    )


def built_library(architecture: str) -> Path:
    """Building takes half a minute, so the library is kept in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpureduce"
    digest = hashlib.sha256(_SOURCE.read_bytes()).hexdigest()[:12]
    library = cache / f"cub-{architecture}-{digest}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        options = ["-O3", f"-arch={architecture}", "-shared", "-Xcompiler", "-fPIC"]
        subprocess.run(["nvcc", *options, _SOURCE, "-o", library], check=True)
    return library


class Cub:
    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        architecture = f"sm_{cupy.cuda.Device().compute_capability}"
        self._library = ctypes.CDLL(str(built_library(architecture)))
        self._scratch = cupy.empty(_SCRATCH_BYTES, np.uint8)

    @classmethod
    def find(cls, cupy: Any) -> Cub | None:
        return cls(cupy) if shutil.which("nvcc") else None

    def run(self, algorithm: str, source: Any, out: Any, other: Any, count: int) -> None:
        """On the current stream, so that a graph can capture it."""
        addresses = [each.data.ptr for each in (source, out, other)]
        stream = self._cupy.cuda.get_current_stream().ptr
        call = Call(self._scratch.data.ptr, _SCRATCH_BYTES, *addresses, stream, source.size, count)
        if status := getattr(self._library, f"cub_{algorithm}")(call):
            raise RuntimeError(f"CUB's {algorithm} failed with CUDA error {status}")
