"""How the threads share out rows and columns. See `kernels/axes/share.wesl` for the terms."""

from __future__ import annotations

from typing import Any

import attrs
import wgpu

from gpureduce.reducers import _profiles
from gpureduce.reducers._tiling import ceil_div


@attrs.frozen
class Habits:
    """What suits a kind of adapter."""

    threads: int
    # Quads that a thread has in flight.
    batch: int
    # Places that a thread takes at least, if its line is long, and at most.
    block: int
    max_block: int
    # Lines up to this long give each thread only one batch, so that neighbours read neighbours.
    short_row: int
    # How many lines side by side a workgroup reads.
    strip: int
    # Blocks grow to keep the workgroups this few.
    workgroups: int


# On an H200, the choice hardly matters where loads are wide. Rows of 4,099 floats, where they are
# not, took a quarter longer with 256 threads and blocks of 32.
GPU = Habits(
    threads=128, batch=4, block=64, max_block=128, short_row=128, strip=32, workgroups=2048
)
CPU = Habits(threads=32, batch=1, block=512, max_block=512, short_row=0, strip=32, workgroups=1)


def habits_of(device: wgpu.GPUDevice) -> Habits:
    return CPU if _profiles.profile_of(device) is _profiles.CPU else GPU


@attrs.frozen
class Sharing:
    lines: int
    line_length: int
    threads: int
    lanes: int
    lanes_adjoin: bool
    batch: int
    trips: int

    @property
    def block(self) -> int:
        return 4 * self.batch * self.trips

    @property
    def tiles(self) -> int:
        return max(ceil_div(self.line_length, self.lanes * self.block), 1)

    @property
    def grid(self) -> tuple[int, int, int]:
        return ceil_div(self.lines, self.threads // self.lanes), self.tiles, 1

    def job(self, *, in_order: bool, aligned_quads: bool) -> dict[str, Any]:
        if in_order:
            lane_step, quad_step, element_step = self.block, 4, 1
        elif aligned_quads:
            lane_step, quad_step, element_step = 4, 4 * self.lanes, 1
        else:
            lane_step, quad_step, element_step = 1, 4 * self.lanes, self.lanes
        return {
            "lines": self.lines,
            "lines_per_workgroup": self.threads // self.lanes,
            "lanes": self.lanes,
            "lanes_adjoin": self.lanes_adjoin,
            "trips": self.trips,
            "line_length": self.line_length,
            "tile_step": self.lanes * self.block,
            "lane_step": lane_step,
            "quad_step": quad_step,
            "element_step": element_step,
        }


def share_out(lines: int, length: int, side_by_side: int, habits: Habits) -> Sharing:
    """For `lines` lines of `length` places, which lie in bundles of `side_by_side`.

    - Short rows get a few threads each, so that a workgroup takes many of them.
    - Long rows get a whole workgroup, or one for each of their tiles.
    - Columns are read in strips: neighbouring threads take neighbouring columns, and the lanes
      of one column take turns at the rows.
    """
    # Each size of batch is another shader, so only lines that would leave half of one idle differ.
    batch = 1 if min(length, habits.block) <= 2 * habits.batch else habits.batch
    if side_by_side > 1:
        most_lanes = max(habits.threads // min(side_by_side, habits.strip), 1)
        lanes = min(most_lanes, max(ceil_div(length, habits.block), 1))
    else:
        block = 4 * batch if length <= habits.short_row else habits.block
        lanes = min(habits.threads, _power_of_two(ceil_div(length, block)))

    all_trips = max(ceil_div(length, lanes * 4 * batch), 1)
    fewest_trips, most_trips = (ceil_div(n, 4 * batch) for n in (habits.block, habits.max_block))
    if all_trips <= most_trips:
        tiles = 1  # It saves a dispatch.
    else:
        wanted = ceil_div(habits.workgroups, ceil_div(lines, habits.threads // lanes))
        trips = min(max(ceil_div(all_trips, wanted), fewest_trips), most_trips)
        tiles = ceil_div(all_trips, trips)
    trips = ceil_div(all_trips, tiles)
    return Sharing(lines, length, habits.threads, lanes, side_by_side == 1, batch, trips)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()
