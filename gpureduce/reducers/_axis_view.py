"""An array in a GPU buffer, cut into pieces that one dispatch of axes/elements.wesl can read."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._boxes import (
    INDEX_RANGE,
    Box,
    Shape,
    box_shape,
    box_start,
    row_major_steps,
    run_shape,
    runs,
    without_carries,
)
from gpureduce.gpu import _native
from gpureduce.gpu._device import window_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.ops._elements import DType
from gpureduce.reducers._axis_choice import Axes

# Positions and places are u32, and a tile may reach past the end of a line.
_MAX_PIECE_NUMBERS = 1 << 31
# A piece's axes have at least two elements each.
MAX_AXES = 31


class Axis(NamedTuple):
    length: int
    # In numbers of the buffer.
    stride: int
    # What a step along a reduced axis adds to the index.
    index_step: int = 0


def _simplified(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """The same elements in the same order with the fewest axes, innermost first. At least one."""
    merged: list[Axis] = []
    for axis in reversed([axis for axis in axes if axis.length != 1]):
        inner = merged[-1] if merged else None
        if inner and axis[1:] == (inner.length * inner.stride, inner.length * inner.index_step):
            merged[-1] = inner._replace(length=inner.length * axis.length)
        else:
            merged.append(axis)
    if any(axis.length == 0 for axis in merged):
        return (Axis(0, 0),)
    return tuple(merged) or (Axis(1, 0),)


@attrs.frozen
class Piece:
    """A box within one binding, whose indices share their high 32 bits."""

    view: View
    # The position of its first element in the buffer.
    start: int
    first_index: int
    kept: tuple[Axis, ...]
    reduced: tuple[Axis, ...]

    @property
    def line_length(self) -> int:
        return math.prod(axis.length for axis in self.reduced)

    @property
    def columns(self) -> int:
        """How many results have their elements side by side. It is 1 when rows are reduced."""
        return self.kept[0].length if self.kept[0].stride == 1 else 1

    def comes_in_fours(self, inner: Axis) -> bool:
        """Whether wide loads can walk along `inner`, the first of `kept` or of `reduced`."""
        strides = [axis.stride for axis in self.kept + self.reduced if axis is not inner]
        return inner.stride == 1 and math.gcd(self.start, inner.length, *strides) % 4 == 0

    def resources(self, aligned_quads: bool) -> dict[str, Any]:
        itemsize = self.view.dtype.itemsize
        span = 1 + sum((axis.length - 1) * axis.stride for axis in self.kept + self.reduced)
        lead = self.start % (self.view.alignment // itemsize)
        size = (lead + span) * itemsize
        bound = Slice(self.view.buffer, (self.start - lead) * itemsize, size + -size % 4)
        window = {
            "origin": lead,
            "aligned_quads": aligned_quads,
            "first_index": divmod(self.first_index, INDEX_RANGE)[::-1],
            "last_kept": len(self.kept) - 1,
            "last_reduced": len(self.reduced) - 1,
            "first_bit": (self.start - lead) % INDEX_RANGE,
            "kept": _table(self.kept),
            "reduced": _table(self.reduced),
        }
        return {
            "source_window": window,
            "source_words": bound if self.line_length else None,
            "source_fours": bound if self.line_length and size >= 4 * itemsize else None,
            "source_mask": self.view.mask,
        }


def _table(axes: tuple[Axis, ...]) -> list[tuple[int, int, int, int]]:
    return [(*axis, 0) for axis in axes] + [(0, 0, 0, 0)] * (MAX_AXES - len(axes))


@attrs.frozen
class View:
    """A row-major array, from the number at `offset`.

    It may be part of a larger one, whose indices `first_index` and `index_steps` then give.
    """

    buffer: wgpu.GPUBuffer
    dtype: DType
    offset: int
    axes: Axes
    # For each reduced axis.
    index_steps: Shape
    first_index: int = 0
    # A bit for each number of the buffer.
    mask: wgpu.GPUBuffer | None = None

    @property
    def alignment(self) -> int:
        return window_alignment(_native.device_of(self.buffer))

    @property
    def _piece_shape(self) -> Shape:
        limit = _native.device_of(self.buffer).limits["max-storage-buffer-binding-size"]
        room = (limit - self.alignment - 4) // self.dtype.itemsize
        # Rounded so that a long row is cut where wide loads can go on.
        return run_shape(self.axes.shape, min(room - room % 4, _MAX_PIECE_NUMBERS))

    @property
    def most_results(self) -> int:
        """How many consecutive results `pieces` can serve at once."""
        return math.prod(self.axes.kept(self._piece_shape))

    def pieces(self, results: Box) -> list[Piece]:
        """All that goes into a run of results, in order. There is at least one."""
        axes, steps = self.axes, self.index_steps
        strides = row_major_steps(axes.shape)
        kept = _simplified(map(Axis, box_shape(results), axes.kept(strides)))
        return [
            Piece(
                self,
                self.offset + box_start(axes.joined(results, part), strides),
                self.first_index + box_start(part, steps),
                kept,
                _simplified(map(Axis, box_shape(part), axes.reduced(strides), steps)),
            )
            for run in runs(axes.reduced(axes.shape), math.prod(axes.reduced(self._piece_shape)))
            for part in without_carries(run, steps, self.first_index)
        ]
