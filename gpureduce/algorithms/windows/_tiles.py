"""Chooses the tiles for one pass of a moving window. See kernels/windows/slide.wesl."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpureduce._boxes import ceil_div
from gpureduce._memo import memoised
from gpureduce.policy._table import Extent

# A dispatch costs about as much as this many tiles.
_DISPATCH_COST = 100
# More pieces waste less of a tile, and fewer suit an axis that has few periods.
_PIECE_COUNTS = 2, 3, 4, 8, 16
# As `divided` in kernels/windows/job.wesl.
_DIVIDEND_BITS = 14


class Pass(NamedTuple):
    """A window along x, along y or both, in each layer of an array. Each pair is (x, y)."""

    inputs: Extent
    outputs: Extent
    layers: int
    window: Extent
    # The window of the first output starts this far before the input does.
    lead: Extent


class Tiles(NamedTuple):
    size: Extent
    # The window within a tile, and how many outputs a tile has.
    window: Extent
    outputs: Extent
    # How many tiles a layer has, across and down.
    grid: Extent
    # For a long window: its axis, a tile's pieces, the periods that have outputs, and their cells.
    long_axis: int | None = None
    pieces: int = 0
    periods: int = 0
    period_cells: int = 1

    def along(self, pair: Extent, length: int) -> Extent:
        """The pair, with `length` on the long axis."""
        return (pair[0], length) if self.long_axis else (length, pair[1])

    @property
    def totals_grid(self) -> Extent:
        """The last windows reach into one more period."""
        return self.along(self.grid, ceil_div(self.periods + 1, self.pieces) * self.period_cells)

    def uniform(self, window: Extent) -> dict[str, Any]:
        axis = self.long_axis or 0
        return {
            "tile_width": self.size[0],
            "by_width": _divisor(self.size[0]),
            "tile_window": self.window,
            "tile_outputs": self.outputs,
            "long_axis": (self.long_axis == 0, self.long_axis == 1),
            "piece_length": self.window[axis],
            "by_piece": _divisor(self.window[axis]),
            "tile_pieces": self.pieces,
            "cell_length": ceil_div(window[axis], self.period_cells),
            "period_cells": self.period_cells,
        }


def _divisor(number: int) -> tuple[int, int]:
    shift = _DIVIDEND_BITS + (number - 1).bit_length()
    return ceil_div(1 << shift, number), shift


def _powers_of_two(most: int) -> list[int]:
    return [1 << k for k in range(most.bit_length())]


def _short_tiles(sweep: Pass, threads: int, block: int) -> Iterator[Tiles]:
    (window_x, window_y), (across, down) = sweep.window, sweep.outputs
    whole_rows = across + window_x - 1
    if window_y == 1:
        places = threads * block
        widths = [places // rows for rows in _powers_of_two(places)] + [min(whole_rows, places)]
        sizes = [(width, places // width) for width in widths]
    else:
        # Each column is cut into whole blocks.
        widths = [*_powers_of_two(threads), min(whole_rows, threads)]
        sizes = [(width, threads // width * block) for width in widths]
    for size in sizes:
        outputs = size[0] - window_x + 1, size[1] - window_y + 1
        if min(outputs) > 0:
            grid = ceil_div(across, outputs[0]), ceil_div(down, outputs[1])
            yield Tiles(size, sweep.window, outputs, grid)


def _long_tiles(sweep: Pass, threads: int, block: int) -> Iterator[Tiles]:
    axis = int(sweep.window[1] > 1)
    period, order = sweep.window[axis], -1 if axis else 1
    periods, all_lines = ceil_div(sweep.outputs[axis], period), sweep.outputs[1 - axis]
    for lines in (*_powers_of_two(threads), min(all_lines, threads)):
        for pieces in _PIECE_COUNTS:
            length = threads // lines // pieces * block
            if 0 < length <= period:
                # A piece's last place is for its middle.
                cells = ceil_div(period, length - 1)
                grid = ceil_div(periods, pieces - 1) * cells, ceil_div(all_lines, lines)
                pairs = (pieces * length, lines), (length, 1), ((pieces - 1) * length, lines), grid
                size, window, outputs, grid = (
                    (each[::order][0], each[::order][1]) for each in pairs
                )
                yield Tiles(size, window, outputs, grid, axis, pieces, periods, cells)


@memoised
def best_tiles(sweep: Pass, threads: int, block: int, is_image: bool) -> tuple[float, Tiles | None]:
    """The least cost, and its tiles. There are none if a window on both axes is too large."""

    def cost(tiles: Tiles) -> float:
        (width, height), count = tiles.size, math.prod(tiles.grid) * sweep.layers
        # Memory is read in runs of words, and a texture in small rectangles.
        waste = 4 / width * (width < sweep.inputs[0]) + is_image / height
        if tiles.long_axis is None:
            return count * (1 + waste) + _DISPATCH_COST
        totals = math.prod(tiles.totals_grid) * sweep.layers
        return (count + totals / 2) * (1 + waste) + 3 * _DISPATCH_COST

    choices = list(_short_tiles(sweep, threads, block))
    if min(sweep.window) == 1:
        choices += _long_tiles(sweep, threads, block)
    best = min(choices, key=cost, default=None)
    return cost(best) if best else math.inf, best
