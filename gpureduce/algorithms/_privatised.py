"""A privatised histogram, which histograms, quantiles and some reductions by key are built on.

The *table* is a buffer with some *cells* for each channel of each group. Each workgroup counts in
*slots* of its own memory, and then adds its slots to the table. A *binner* is the shader package
that says which cell an element goes to. The kernels are in kernels/privatised/.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import ceil_div, ceil_power_of_two, floor_power_of_two
from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.algorithms._tiling import (
    ChunkKernels,
    Tiling,
    count_of,
    count_tiles,
    threads_of,
    tiles_of,
)
from gpureduce.algorithms.regions._numbers import labelling_regions
from gpureduce.algorithms.regions._tiles import RegionTiling, region_tiles
from gpureduce.gpu._code import ShaderParts, constants, flags
from gpureduce.gpu._dispatch import Grid
from gpureduce.inputs._input import Input, Signature
from gpureduce.ops._elements import value_code, widened
from gpureduce.policy._table import Policy
from gpureduce.runtime._proxies import Persistent, Scratch
from gpureduce.runtime._recording import Kernel, Recording, check_bindable, split_grid

# Counts are 32-bit.
MAX_ELEMENTS = (1 << 32) - 1
FEWER_CELLS = "ask for fewer bins, quantiles, groups or components"
_MOST_SLOT_BYTES = 32 << 10
_CACHE_BYTES = 16 << 10
# Atomics on neighbouring words queue up, so a table of up to this many cells keeps each cell's
# words together. A larger table keeps all first words together, then all second words and so on,
# since most words of a sum are zero in all cells.
_MOST_CELL_MAJOR = 1 << 15
# Workgroups take turns at this many copies of the table, since atomics on one address queue up.
# Without copies, 256 bins of a 4K image took 43% longer on an H200.
_SPREAD_COPIES = 8
# The workgroup size of the kernels that have a thread for each bin or quantile.
_ITEM_THREADS = 64
# A thread sums at most this many values. Carries take loop iterations, which lavapipe limits.
_MOST_SUMMED_VALUES = 128


@attrs.frozen
class Cells:
    """How many cells each channel has in the table, and what a cell holds."""

    count: int
    words: int = 1
    # The condition of privatised/job.wesl that says what a cell holds, if not only a count.
    extra: Literal["CELL_SUMS", "CELL_WITNESS", "CELL_MAXIMA"] | None = None
    # Workgroup memory that the binner needs beside each slot, unless slots are a cache.
    side_bytes: int = 0
    # Workgroup memory that the binner needs however many slots there are.
    fixed_bytes: int = 0
    # Whether `count` never changes, so that the slots need not be rounded up.
    is_constant: bool = False
    # Whether the table may have `_SPREAD_COPIES` copies.
    may_spread: bool = True
    # Histograms that must cut their input into the same tiles all give the largest of their counts.
    widest: int = 0


class Sums(NamedTuple):
    """The terms of the exact sum that each cell holds after its count."""

    term: DType
    # Whether no term is infinite or NaN.
    are_finite: bool

    def cells(self, count: int) -> Cells:
        words = 2
        if self.term.kind == "f":
            # Room for any exponent, 2³² terms and a sign.
            limits = np.finfo(self.term)
            words = ceil_div(limits.maxexp - limits.minexp + limits.nmant + 33, 32)
        return Cells(count, (1 if self.are_finite else 3) + words, "CELL_SUMS")

    @property
    def code(self) -> ShaderParts:
        return flags(
            INTEGER_SUMS=self.term.kind != "f",
            WIDE_SUMS=self.term.itemsize == 8,
            FINITE=self.are_finite,
        )


class _SlotLayout(NamedTuple):
    """How a workgroup holds its private copy of the cells."""

    slots: int
    is_cached: bool
    is_grouped: bool
    has_planes: bool


@attrs.frozen(eq=False)
class _Counting:
    tiling: Tiling
    fewest_tiles: int
    max_stretch: int
    copies: int
    kernels: ChunkKernels
    # For the kernels that work on what was counted: the table's layout and the element type.
    table_code: ShaderParts


def _slots_for(device: wgpu.GPUDevice, cells: Cells, wanted: int) -> tuple[int, bool]:
    """How many slots a workgroup has, and whether they are a cache for more cells than fit."""
    memory = device.limits["max-compute-workgroup-storage-size"] - cells.fixed_bytes
    most = min(memory, _MOST_SLOT_BYTES) // (4 * cells.words + cells.side_bytes)
    if wanted > most:
        return floor_power_of_two(min(memory, _CACHE_BYTES) // (4 * cells.words + 4)), True
    # Rounded up, so that most changes of the number of cells compile nothing.
    return min(max(ceil_power_of_two(wanted), 256), most), False


@memoised
def _counting(
    device: wgpu.GPUDevice,
    policy: Policy,
    signature: Signature,
    cells: Cells,
    binner: ShaderParts,
    layout: _SlotLayout,
    root: str,
) -> _Counting:
    (slots, is_cached, is_grouped, has_planes), has_sums = layout, cells.extra == "CELL_SUMS"
    spreads = not (policy.is_cpu or is_cached or has_sums or has_planes) and cells.may_spread
    table_code = constants(CELL_WORDS=cells.words, SLOTS=slots)
    table_code |= flags(CACHED=is_cached, GROUPED=is_grouped, SPREAD=spreads)
    if cells.extra:
        table_code |= flags(cells.extra)

    shape = policy.shape("sums" if has_sums else "histogram", cells.widest or slots * cells.words)
    # In these cases each element takes so much code that unrolling only slows the compiler down.
    is_laborious = is_cached or is_grouped or has_sums or cells.fixed_bytes > 0
    batch = 1 if is_laborious else max(shape.batch // signature.channels, 1)
    threads = threads_of(device, shape)
    width = shape.workgroup[0] * shape.block[0]
    tile = width, 4 * batch * threads // width
    tiling = Tiling.of(
        threads, tile, batch, is_image=signature.is_image, square_quads=signature.gathers[0]
    )
    values = _MOST_SUMMED_VALUES if has_sums else math.prod(shape.block) * shape.max_stretch
    # A buffer's wide loads are only safe in whole tiles.
    unmasked = signature.job == "buffer" or (
        signature.job == "texture" and shape.unmasked and not is_laborious
    )
    code = signature.code | table_code | binner | flags(UNMASKED_TILES=unmasked)
    return _Counting(
        tiling,
        shape.fewest_tiles,
        values // (4 * batch * signature.channels),
        _SPREAD_COPIES if spreads else 1,
        tiling.kernels(root, code),
        table_code
        | value_code(widened(signature.element), device)
        | constants(THREADS=_ITEM_THREADS),
    )


class PrivatisedHistogram:
    """A table for an input, and the dispatches that fill the table and drain it.

    `binner` is the code that says which cell each element goes to, and `root` is the kernel that
    calls the binner. With `groups`, each element's label picks its group's cells.
    """

    def __init__(
        self,
        recording: Recording,
        input: Input,
        cells: Cells,
        binner: ShaderParts,
        groups: int | None,
        root: str = "privatised/tiles.wesl",
    ) -> None:
        self._recording, self._input = recording, input
        device, policy = recording.device, recording.policy_for(input.signature.code, binner)
        self.channels = input.numbers * (1 if groups is None else groups)
        self.cells, is_grouped = cells.count, groups is not None
        wanted = cells.count * (self.channels if is_grouped else input.signature.channels)
        slots, is_cached = _slots_for(device, cells, wanted)
        if cells.is_constant and not (is_cached or is_grouped):
            slots = wanted
        layout = _SlotLayout(slots, is_cached, is_grouped, input.planes > 1)
        self._counting = counting = _counting(
            device, policy, input.signature, cells, binner, layout, root
        )
        if (count := count_of(input)) > MAX_ELEMENTS:
            raise ArgumentError(
                f"the source has {count:,} elements, but histograms, quantiles and TopK count at "
                f"most {MAX_ELEMENTS:,}; take a part of it"
            )
        self._tiling = counting.tiling.stretched(count, counting.fewest_tiles, counting.max_stretch)
        regions, cut = labelling_regions(input), RegionTiling(self._tiling.capacity // 4)
        self._region_tiles = list(region_tiles(recording, input, regions, cut)) if regions else []
        self._chunks = [] if regions else tiles_of(input, self._tiling)
        self.tiles = count_tiles(self._chunks)
        self.threads = self.tiles * self._tiling.threads
        copy_words = self.channels * cells.count * cells.words
        is_word_major = self.channels * cells.count > _MOST_CELL_MAJOR
        self._job: dict[str, Any] = {
            "groups": groups or 0,
            "channels": self.channels,
            "iterations": self._tiling.iterations,
            "planes": input.planes,
            "channel_cells": cells.count,
            "cell_step": 1 if is_word_major else cells.words,
            "word_step": self.channels * cells.count if is_word_major else 1,
            "copy_words": copy_words,
            "tiles": self.tiles,
            "first_number": 0,
            "tile_steps": (0, 0, 0),
        }
        size = check_bindable(device, 4 * counting.copies * copy_words, "the counts", FEWER_CELLS)
        # The table needs no clearing, since the kernel that drains it leaves zeros.
        self._table = Persistent("the counts", size)

    def count(self, resources: Mapping[str, Any]) -> None:
        """Counts the whole input into the table. `resources` are those that the binner needs."""
        for tiled in self._region_tiles:
            kernel = tiled.applied_to(self._counting.kernels.plain)
            own = {"table_words": self._table, "table_job": self._job | {"first_tile": (0, 0, 0)}}
            self._recording.dispatch(kernel, {**tiled.resources, **resources, **own}, tiled.grid)
        first = 0
        for chunk in self._chunks:
            kernel = self._counting.kernels.for_chunk(chunk)
            across, down, deep = chunk.grid
            job = {"first_number": first, "tile_steps": (1, across, across * down)}
            self._dispatch(kernel, {**chunk.resources, **resources}, chunk.grid, **job)
            first += across * down * deep

    def drain(self, root: str, code: ShaderParts, resources: Mapping[str, Any], grid: Grid) -> None:
        """Runs a kernel that takes the counts from the table, which leaves zeros there."""
        self._dispatch(Kernel(root, code | self._counting.table_code), resources, grid)

    def _dispatch(
        self, kernel: Kernel, resources: Mapping[str, Any], grid: Grid, **job: Any
    ) -> None:
        for first, part in split_grid(self._recording.device, grid):
            own = {"table_words": self._table, "table_job": self._job | job | {"first_tile": first}}
            self._recording.dispatch(kernel, {**resources, **own}, part)

    def grid(self, items: int) -> Grid:
        """The grid for `drain` that has `items` threads for each channel."""
        return ceil_div(items * self.channels, _ITEM_THREADS), 1, 1

    def scratch(self, what: str, size: int) -> Scratch:
        return self._recording.scratch(size, what, FEWER_CELLS)
