"""A length that may be known only on the GPU, such as how many elements a `Select` kept."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._memo import memoised
from gpureduce.gpu._code import ShaderParts, flags, generated, mounted, renamed
from gpureduce.gpu._conversions import converted, loaded
from gpureduce.gpu._device import binding_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.runtime._view import View

_U32 = np.dtype(np.uint32)


@attrs.frozen
class Length:
    """With no `count` the length is `most`. Otherwise it is the lesser of `most` and

    ceil((count × scale − skipped) / step) × factor.

    That formula turns a count of rows into the elements of any evenly spaced view of those rows.
    """

    most: int
    # One integer on the GPU.
    count: View | None = None
    scale: int = 1
    skipped: int = 0
    step: int = 1
    factor: int = 1

    def times(self, factor: int) -> Length:
        return attrs.evolve(self, most=self.most * factor, factor=self.factor * factor)

    def in_rows(self, rows: int, row_length: int) -> Length:
        """How many of the rows hold any element. `factor` must divide `row_length`."""
        return attrs.evolve(self, most=rows, step=self.step * row_length // self.factor, factor=1)

    def code(self, package: str = "length") -> ShaderParts:
        """Links kernels/inputs/length.wesl as a package."""
        return _code(package, self.count.dtype if self.count else None)

    def resources(self, device: wgpu.GPUDevice, prefix: str = "length.") -> dict[str, Any]:
        job = {name: getattr(self, name) for name in ("most", "scale", "skipped", "step", "factor")}
        if (count := self.count) is None:
            return {f"{prefix}job": {**job, "byte": 0}}
        lead = count.offset % binding_alignment(device)
        size = lead + count.dtype.itemsize
        return {
            f"{prefix}job": {**job, "byte": lead},
            f"{prefix}count.words": Slice(count.buffer, count.offset - lead, size + -size % 4),
        }


@memoised
def _code(package: str, dtype: np.dtype[Any] | None) -> ShaderParts:
    code = mounted("length", "inputs/length.wesl", flags(ON_GPU=dtype is not None))
    if dtype is not None:
        count = converted(loaded(dtype, "words", "byte"), dtype, _U32, clamps=True)
        text = (
            f"var<storage, read> words: array<u32>; fn at(byte: u32) -> u32 {{ return {count}; }}"
        )
        code |= generated("length.count", text, scope=ShaderParts())
    return renamed(code, "length", package)
