"""Assigns threads to the lines of a reduction with many results.

A *line* is the elements that go into one result, and a *place* is an element's number in its line.
The threads on one line are its *lanes*. See kernels/reduce/assignment.wesl.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs

from gpureduce._boxes import ceil_div, ceil_power_of_two
from gpureduce.runtime._recording import Kernel, Recording, split_grid

# A box of an image that is up to this many quads wide gets a lane for each, which halves the time
# of its loads.
_MOST_ROW_LANES = 3


@attrs.frozen(cache_hash=True)
class LineLaunch:
    """A policy's shape for lines, fitted to an operator and a request."""

    threads: int
    # Quads that a thread has in flight.
    batch: int
    # The fewest elements that a thread takes of a long line, and the most.
    block: int
    max_block: int
    # Lines up to this long give each thread only one batch, so that neighbours read neighbours.
    short_row: int
    # Blocks grow to keep the workgroups this few.
    workgroups: int
    # How many lines side by side a workgroup reads.
    strip: int = 32
    # Whether whole batches get a copy of the code that checks no bounds.
    unmasks: bool = False


class Assignment(NamedTuple):
    batch: int
    # How many tiles each line is cut into.
    tiles: int
    grid: tuple[int, int, int]
    # The uniform `lines_job`, which tells each thread what to read.
    job: dict[str, Any]

    def record(
        self,
        recording: Recording,
        kernel: Kernel,
        resources: Mapping[str, Any],
        most: int | None = None,
    ) -> None:
        """Covers the grid with dispatches, each with at most `most` workgroups."""
        for start, grid in split_grid(recording.device, self.grid, most):
            job = {**self.job, "first_workgroup": start[:2]}
            recording.dispatch(kernel, {**resources, "lines_job": job}, grid)


def lanes_job(lines: int, threads: int, lanes: int) -> dict[str, Any]:
    """A `lines_job` that gives each thread its line and lane, but no places.

    It is for kernels that work out for themselves which elements a lane reads.
    """
    places = ("iterations", "line_length", "tile_step", "lane_step", "quad_step", "element_step")
    lanes_given = {"lines": lines, "lines_per_workgroup": threads // lanes, "lanes": lanes}
    return (
        lanes_given | {"lanes_adjoin": True, "first_workgroup": (0, 0)} | dict.fromkeys(places, 0)
    )


def assign_threads(
    lines: int,
    length: int,
    side_by_side: int,
    launch: LineLaunch,
    in_order: bool,
    aligned_quads: bool = False,
    batch: int | None = None,
    row_quads: int = 0,
) -> Assignment:
    """For `lines` lines of `length` places, which lie in bundles of `side_by_side`.

    - Short rows get a few threads each, so that a workgroup takes many of them.
    - Long rows get a whole workgroup, or one for each of their tiles.
    - Columns are read in strips: neighbouring threads take neighbouring columns, and the lanes
      of one column take turns at the rows.
    - Small boxes of an image get a lane for each of the `row_quads` quads along a row. Loads are
      twice as slow if neighbouring threads are further apart.
    """
    # Each size of batch is another shader. So only lines that would leave half a batch idle get a
    # smaller batch.
    if not batch:
        batch = 1 if min(length, launch.block) <= 2 * launch.batch else launch.batch
    if side_by_side > 1:
        most_lanes = max(launch.threads // min(side_by_side, launch.strip), 1)
        lanes = min(most_lanes, max(ceil_div(length, launch.block), 1))
    elif 1 < row_quads <= _MOST_ROW_LANES and length <= launch.max_block * row_quads:
        lanes = min(row_quads, launch.threads)
        batch = math.gcd(launch.batch, length // 4 // row_quads)
    else:
        block = 4 * batch if length <= launch.short_row else launch.block
        lanes = min(launch.threads, ceil_power_of_two(ceil_div(length, block)))

    all_iterations = max(ceil_div(length, lanes * 4 * batch), 1)
    fewest_iterations, most_iterations = (
        ceil_div(n, 4 * batch) for n in (launch.block, launch.max_block)
    )
    if all_iterations <= most_iterations:
        tiles = 1  # With one tile there is nothing to merge.
    else:
        wanted = ceil_div(launch.workgroups, ceil_div(lines, launch.threads // lanes))
        iterations = min(max(ceil_div(all_iterations, wanted), fewest_iterations), most_iterations)
        tiles = ceil_div(all_iterations, iterations)
    iterations = ceil_div(all_iterations, tiles)
    block = 4 * batch * iterations
    if in_order:
        lane_step, quad_step, element_step = block, 4, 1
    elif aligned_quads:
        lane_step, quad_step, element_step = 4, 4 * lanes, 1
    else:
        lane_step, quad_step, element_step = 1, 4 * lanes, lanes
    steps = {"lane_step": lane_step, "quad_step": quad_step, "element_step": element_step}
    job = lanes_job(lines, launch.threads, lanes) | steps | {"tile_step": lanes * block}
    job |= {"lanes_adjoin": side_by_side == 1, "iterations": iterations, "line_length": length}
    tiles = max(ceil_div(length, lanes * block), 1)
    return Assignment(batch, tiles, (ceil_div(lines, launch.threads // lanes), tiles, 1), job)
