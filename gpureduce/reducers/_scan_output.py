"""What a scan writes, and the windows in which it reads and writes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce.gpu import _native
from gpureduce.gpu._code import Code, flags
from gpureduce.gpu._device import window_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._words import laid_out_words
from gpureduce.ops._elements import WGSL_NAMES, DType
from gpureduce.reducers._buffer_source import BufferReader
from gpureduce.reducers._results import Layout, ResultLayout
from gpureduce.reducers._tiling import Tiling, Window, ceil_div
from gpureduce.wesl import Scalar, Type

# Keeps positions well within u32.
_MOST_WINDOW_BYTES = 1 << 30
_ONE_WORD_NUMBERS = Scalar("f32"), Scalar("i32"), Scalar("u32")


@attrs.frozen
class _Numbers:
    dtype: DType
    shape: tuple[int, ...]

    def decode(self, data: bytearray) -> Any:
        return np.ndarray(self.shape, self.dtype, data)


@attrs.frozen
class Output:
    """One output for each number of the source. See scan/output.wesl."""

    type: Type
    # The 8- or 16-bit type that outputs are stored as, if not as their own.
    narrow: DType | None
    interleaved: bool

    @property
    def wide(self) -> bool:
        return not self.interleaved and self.type in _ONE_WORD_NUMBERS

    @property
    def code(self) -> Code:
        write_word = "gpureduce::scan::output::write_word"
        words = laid_out_words("result_words", self.type, "op::Finished", write_word)
        return words | flags(NARROW_OUTPUT=self.narrow is not None, WIDE_OUTPUT=self.wide)

    def layout(self, shape: tuple[int, ...]) -> Layout:
        general = ResultLayout(self.type, shape)
        if isinstance(self.type, Scalar) and self.type.name != "bool":
            # Decodes with no copy, which counts for a long scan.
            return _Numbers(general.dtype if self.narrow is None else self.narrow, shape)
        return general


def output_of(
    result: Type, source: DType, value: DType, transformed: bool, components: int
) -> Output:
    """A result of the type that elements were widened to goes back to their own."""
    is_small = source.itemsize < 4 and source.kind != "b"
    narrows = is_small and not transformed and result == Scalar(WGSL_NAMES[value])
    return Output(result, source if narrows else None, components > 1)


def scan_windows(
    reader: BufferReader, tiling: Tiling, output: Output, result: wgpu.GPUBuffer
) -> Iterator[Window]:
    """Each has the part of `scan_job` that describes its outputs."""
    device = _native.device_of(result)
    limits, alignment = device.limits, window_alignment(device)
    room = min(limits["max-storage-buffer-binding-size"] - alignment, _MOST_WINDOW_BYTES)
    itemsize = output.layout(()).dtype.itemsize
    fitting = room // (max(itemsize, reader.dtype.itemsize) * reader.components)
    # A power of two keeps windows aligned, and within one multiple of 2³² indices.
    longest = 1 << max(fitting.bit_length() - 1, 0)
    for start in range(0, reader.count, longest):
        count = min(longest, reader.count - start)
        offset = reader.offset + start * reader.components
        part = attrs.evolve(reader, offset=offset, count=count, first_index=start, from_quad=True)
        (window,) = part.windows(tiling)

        first, end = (n * reader.components * itemsize for n in (start, start + count))
        # Two writable bindings may not overlap, so the wide one ends where the other can start.
        split = end - end % alignment if output.wide else first - first % alignment
        wide_bytes = max(split - first, 0)
        job = {
            "count": count,
            "tile_quads": tiling.tile[0] // 4,
            "wide_quads": wide_bytes // (4 * itemsize),
            "origin": (first - split) // min(itemsize, 4) % (1 << 32),
        }
        resources = {
            "scan_job": job,
            "scan_fours": _slice(result, first, wide_bytes),
            "scan_words": _slice(result, split, ceil_div(end - split, 4) * 4),
        }
        yield Window({**window.resources, **resources}, window.tiles)


def _slice(buffer: wgpu.GPUBuffer, offset: int, size: int) -> Slice | None:
    return Slice(buffer, offset, size) if size else None
