"""Tallies the elements of a source in a table. Histograms and quantiles are both built on it.

See `kernels/tally/job.wesl` for tables and cells, and `kernels/tally/table.wesl` for slots.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._reactive import derived
from gpureduce.gpu._code import Code, constants, flags
from gpureduce.gpu._dispatch import Grid, Step, storage_buffer
from gpureduce.gpu._pipelines import Kernel
from gpureduce.ops._elements import value_code
from gpureduce.reducers import _profiles
from gpureduce.reducers._any_source import ReadsAnything
from gpureduce.reducers._launch import most_threads
from gpureduce.reducers._stages import check_bindable, split_grid
from gpureduce.reducers._tiling import Tiling, Window, ceil_div, tiling_for

_MOST_SLOT_BYTES = 32 << 10
_CACHE_BYTES = 16 << 10
# See tally/job.wesl.
_SPREAD_COPIES = 8
# Of the kernels that have a thread for each bin or quantile.
_ITEM_THREADS = 64


@attrs.frozen
class TallyShape:
    threads: int
    batch: int
    # A texture's tile is this wide.
    width: int
    # A thread makes more trips, up to `most_values`, while that leaves this many tiles.
    preferred_tiles: int
    # For each thread, over all channels. Each may cost a search, and lavapipe 22 silently stops a
    # thread's loops after 65,535 iterations in all.
    most_values: int
    spreads: bool


# For 256 bins of a 4K image on an H200, 256 threads with batches of 8 took 7% longer than this,
# and another 43% without spreading.
ON_GPU = TallyShape(512, 4, 128, preferred_tiles=500, most_values=512, spreads=True)
ON_CPU = TallyShape(32, 1, 64, preferred_tiles=8, most_values=1024, spreads=False)
# The carries of a sum take iterations too.
_MOST_SUMMED_VALUES = 128


@attrs.frozen
class Cells:
    """What each channel has in the table."""

    count: int
    words: int = 1
    # "TALLY_SUMS" or "TALLY_WITNESS", if there are more words than the count.
    extra: str | None = None
    # Workgroup memory that the tallier needs beside each slot, unless slots are a cache.
    side_bytes: int = 0
    # And what it needs in any case.
    fixed_bytes: int = 0


@attrs.frozen
class Table:
    cells: Cells
    channels: int
    slots: int
    is_cached: bool
    copies: int

    @property
    def copy_words(self) -> int:
        return self.channels * self.cells.count * self.cells.words

    @property
    def code(self) -> Code:
        extra = flags(self.cells.extra) if self.cells.extra else Code()
        switches = flags(CACHED=self.is_cached, SPREAD=self.copies > 1)
        return constants(CELL_WORDS=self.cells.words, SLOTS=self.slots) | switches | extra


class Tallying(ReadsAnything):
    """A subclass gives the derived values `_channel_cells` and `_tallier`."""

    @derived
    def _channel_cells(self) -> Cells:
        raise NotImplementedError

    @derived
    def _tallier(self) -> Code:
        """The package of that name in tally_tiles.wesl."""
        raise NotImplementedError

    @derived
    def _channels(self) -> int:
        return self._reading.channels * self._reading.segments

    @derived
    def _shape(self) -> TallyShape:
        return ON_CPU if _profiles.profile_of(self.device) is _profiles.CPU else ON_GPU

    @derived
    def _table(self) -> Table:
        cells = self._channel_cells
        memory = self.device.limits["max-compute-workgroup-storage-size"] - cells.fixed_bytes
        # Rounded up, so that most changes of the number of cells compile nothing.
        slots = max(1 << (self._reading.channels * cells.count - 1).bit_length(), 256)
        is_cached = slots * (4 * cells.words + cells.side_bytes) > min(memory, _MOST_SLOT_BYTES)
        if is_cached:
            slots = 1 << (min(memory, _CACHE_BYTES) // (4 * cells.words + 4)).bit_length() - 1
        is_small = not is_cached and self._reading.segments == 1
        spreads = self._shape.spreads and is_small and cells.extra != "TALLY_SUMS"
        return Table(cells, self._channels, slots, is_cached, _SPREAD_COPIES if spreads else 1)

    @derived
    def _table_buffer(self) -> wgpu.GPUBuffer:
        """Every run leaves it as zeros."""
        self._interruption.get()
        return self._working_buffer(4 * self._table.copies * self._table.copy_words, "the tallies")

    @derived
    def _is_laborious(self) -> bool:
        """Whether an element takes so much code that unrolling only slows the compiler down."""
        cells = self._channel_cells
        return self._table.is_cached or cells.extra == "TALLY_SUMS" or cells.fixed_bytes > 0

    @derived
    def _one_trip(self) -> Tiling:
        shape, reading = self._shape, self._reading
        batch = 1 if self._is_laborious else max(shape.batch // reading.channels, 1)
        threads = min(shape.threads, most_threads(self.device))
        elements, flat = 4 * batch * threads, reading.kind == "buffer"
        tile = (elements, 1) if flat else (shape.width, elements // shape.width)
        gathers = reading.gathers(only_arithmetic=False)
        return tiling_for(threads, tile, batch, flat=flat, in_order=False, gathers=gathers)

    @derived
    def _tiling(self) -> Tiling:
        one, shape = self._one_trip, self._shape
        values = (
            _MOST_SUMMED_VALUES if self._channel_cells.extra == "TALLY_SUMS" else shape.most_values
        )
        most = values // (4 * one.batch * self._reading.channels)
        trips = self._reader.count // (one.capacity * shape.preferred_tiles)
        return one.stretched(max(min(trips, most), 1), flat=self._reading.kind == "buffer")

    @derived
    def _windows(self) -> list[Window]:
        return self._reader.windows(self._tiling)

    @derived
    def _tally_stage(self) -> Kernel:
        # A buffer's wide loads are only safe in whole tiles.
        pays = self._reading.kind == "buffer" or (self._shape is ON_GPU and not self._is_laborious)
        unmasked = pays and self._reading.fetches_quads
        code = self._selection.code | self._reader.code(self._one_trip) | self._one_trip.code
        code |= self._table.code | self._tallier | flags(UNMASKED_TILES=unmasked)
        return self.pipeline_cache._kernel(self.device, "tally_tiles.wesl", code)

    def _item_kernel(self, root: str, code: Code) -> Kernel:
        """A kernel that works on what was tallied. It knows the table and the element type."""
        code |= value_code(self._selection.value, self.device) | self._table.code
        return self.pipeline_cache._kernel(
            self.device, root, code | constants(THREADS=_ITEM_THREADS)
        )

    def _item_grid(self, items: int) -> Grid:
        return ceil_div(items, _ITEM_THREADS), self._channels, 1

    def _table_resources(self, first_tile: Grid = (0, 0, 0)) -> dict[str, Any]:
        job = {
            "first_tile": first_tile,
            "trips": self._tiling.trips,
            "segments": self._reading.segments,
            "channel_cells": self._channel_cells.count,
            "copy_words": self._table.copy_words,
        }
        return {"tally_job": job, "tally_table": self._table_buffer}

    def _tally_steps(self, resources: Mapping[str, Any]) -> list[Step]:
        """One read of the whole source. `resources` are the tallier's."""
        most = self.device.limits["max-compute-workgroups-per-dimension"]
        return [
            Step(
                self._tally_stage,
                {**window.resources, **resources, **self._table_resources(first_tile)},
                grid,
            )
            for window in self._windows
            for first_tile, grid in split_grid(window.tiles, most)
        ]

    def _check_size(self, size: int, what: str) -> None:
        check_bindable(self.device, size, what, "ask for fewer bins, quantiles or components")

    def _working_buffer(self, size: int, what: str) -> wgpu.GPUBuffer:
        self._check_size(size, what)
        return storage_buffer(self.device, size, what)

    def _constant_buffer(self, row: np.ndarray[Any, Any], repeats: int = 1) -> wgpu.GPUBuffer:
        self._check_size(row.nbytes * repeats, "the parameters")
        data = row.tobytes() * repeats
        return self.device.create_buffer_with_data(data=data, usage=wgpu.BufferUsage.STORAGE)


def real_numbers(value: Any) -> np.ndarray[Any, Any] | None:
    """An argument as an array, if it holds only integers or floats."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "iuf" else None
