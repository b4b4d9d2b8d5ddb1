"""How a source is cut up for workgroups, and what any kind of source must tell about itself.

See `kernels/load/quad.wesl` and `kernels/load/batch.wesl` for tiles, quads, batches and trips.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

import attrs

from gpureduce.gpu._code import Code, constants, flags, thresholds
from gpureduce.gpu._dispatch import Grid
from gpureduce.ops._elements import DType, widened

Size = tuple[int, int]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@attrs.frozen
class Tiling:
    threads: int
    # In elements. A buffer's tile has one row.
    tile: Size
    batch: int
    trips: int
    in_order: bool = False
    # Whether textures are read with `textureGather`.
    gathers: bool = False
    # The rectangle of quads that a workgroup fetches at once, if they are not taken row by row.
    patch: Size | None = None

    @property
    def capacity(self) -> int:
        """How many elements a workgroup reads, inside its tile or not."""
        return self.threads * self.trips * self.batch * 4

    def stretched(self, factor: int, *, flat: bool) -> Tiling:
        """With more trips. It needs no other shader."""
        width, height = self.tile
        tile = (width * factor, height) if flat else (width, height * factor)
        return attrs.evolve(self, tile=tile, trips=self.trips * factor)

    @property
    def code(self) -> Code:
        return (
            constants(THREADS=self.threads, BATCH=self.batch)
            | thresholds("BATCH", self.batch, (2, 4, 8))
            | thresholds("THREADS_OVER", self.threads - 1, (4, 16, 64, 256, 1024))
            | flags(IN_ORDER=self.in_order, GATHER=self.gathers)
        )


def tiling_for(
    threads: int, tile: Size, max_batch: int, *, flat: bool, in_order: bool, gathers: bool = False
) -> Tiling:
    """`flat` is for a source with one row."""
    width, height = tile
    if flat:
        # Wide loads need each tile to start on a quad.
        tile = (width + -width % 4, 1)
    if flat or in_order:
        quads = ceil_div(width * height, 4)
    else:
        quads = ceil_div(width, 2) * ceil_div(height, 2)
    per_thread = ceil_div(quads, threads)
    batch = min(max_batch, 1 << (per_thread - 1).bit_length())
    return Tiling(threads, tile, batch, ceil_div(per_thread, batch), in_order, gathers)


@attrs.frozen
class Reading:
    """All about a source that shapes a shader. It does not change with the source's size."""

    # "texture" or "buffer".
    kind: str
    code: Code
    element: DType
    # A source with a result for each channel has up to four in a quad. Past four, each is reduced
    # on its own, as a segment.
    channels: int = 1
    segments: int = 1
    # Whether it has one channel, laid out so that one fetch can bring a whole quad.
    fetches_quads: bool = True
    can_gather: bool = False
    # A GPU's gather turns float32 subnormals into zeros, as its arithmetic does. Loads keep them.
    gather_flushes: bool = False
    texel_bytes: int | None = None

    @property
    def stored(self) -> DType:
        return widened(self.element)

    def gathers(self, only_arithmetic: bool) -> bool:
        return self.can_gather and (only_arithmetic or not self.gather_flushes)

    @property
    def shape(self) -> tuple[int, ...]:
        count = self.channels * self.segments
        return () if count == 1 else (count,)


def channel_code(channels: int) -> Code:
    return constants(CHANNELS=channels) | thresholds("CHANNELS", channels, (2, 3, 4))


@attrs.frozen
class Window:
    """The part of a source that one bind group reaches, and its tiles."""

    resources: Mapping[str, Any]
    tiles: Grid


class Reader(Protocol):
    """A source with the properties that say what to read of it."""

    @property
    def reading(self) -> Reading: ...

    @property
    def count(self) -> int:
        """How many elements each result is reduced from."""

    def code(self, tiling: Tiling) -> Code:
        """The package `source`, and all that it needs."""

    def fitted(self, tiling: Tiling) -> Tiling:
        """The tiling, changed if need be so that its tiles follow each other in source order."""

    def windows(self, tiling: Tiling) -> list[Window]:
        """In source order. There is at least one, and each has at least one tile."""
