"""Clips regions to each chunk of a source, and cuts them into tiles of about one size.

So the work is in proportion to what the regions cover. See kernels/regions/table.wesl.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from gpureduce import ops
from gpureduce._boxes import Shape, box_shape, box_start, ceil_div, row_major_steps, runs_within
from gpureduce.algorithms._offsets import side_reader
from gpureduce.algorithms._tiling import whole_chunk, xyz
from gpureduce.algorithms.scan._scan import running_total
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.gpu._conversions import converted
from gpureduce.gpu._dispatch import Grid, Slice
from gpureduce.groups._lowering import zero_past_count
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._input import Chunk, Input
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._proxies import ConstantBuffer, Persistent, Scratch
from gpureduce.runtime._recording import Kernel, Recording, check_bindable

FEWER_REGIONS = "ask for fewer regions"
# The most workgroups along a grid's x, and the size of the shader's struct `Region`.
_ROW, _REGION_BYTES = 32768, 32
# Starts and lengths within this add without overflow.
_FAR = 1 << 61
_WALK = mounted("walk", "walks/regions.wesl") | flags("REGIONS")


@attrs.frozen
class RegionTiling:
    """How a kernel wants regions cut."""

    # A tile has up to this many quads, rounded down to a power of two.
    quads: int
    # Tiles grow, so that beside one for each region there are at most 2 to this power.
    most_bits: int = 30
    in_order: bool = False
    # How many tiles one workgroup takes.
    workgroup_tiles: int = 1


class RegionTiles(NamedTuple):
    """The tiles of the regions in one chunk: what reads them, and a grid that covers them."""

    code: ShaderParts
    resources: dict[str, Any]
    grid: Grid | Slice
    # The most tiles that there can be.
    most: int

    def applied_to(self, kernel: Kernel) -> Kernel:
        """The kernel, changed to read these tiles instead of the whole source."""
        return kernel._replace(code=kernel.code | self.code)


def grid_of(workgroups: int, planes: int) -> Grid:
    return min(workgroups, _ROW), planes, ceil_div(workgroups, _ROW)


class _Clipping(NamedTuple):
    """A chunk's start and size, and a quad's size, all as (x, y, z).

    `axes` has a row for each axis that a box cuts: what a step adds to x, y and z, and the length.
    """

    start: Shape
    size: Shape
    axes: Sequence[Shape]
    quad: Shape


def region_tiles(
    recording: Recording, input: Input, regions: InRegions, tiling: RegionTiling
) -> Iterator[RegionTiles]:
    """The tiles of each chunk, in source order. There must be at least one region."""
    shape, steps = input.shape, row_major_steps(input.shape)
    check_bindable(recording.device, regions.count * _REGION_BYTES, "the regions", FEWER_REGIONS)
    # Spans of an array are runs of its elements, whatever its other axes.
    is_run = not (regions.are_rectangles or input.signature.is_image)
    if regions.are_rectangles:
        axes = [(1, 0, 0, shape[-1]), (0, 1, 0, shape[-2])]
    else:
        step = (steps[0], 0, 0) if is_run else (0, 1, 0) if len(shape) == 2 else (0, 0, 1)
        axes = [(*step, shape[0]), (0, 0, 0, 0)]
    quad = (4, 1, 1) if is_run or tiling.in_order else (2, 2, 1)
    job = {
        "count": regions.count,
        "index_steps": (1, 0, 0) if is_run else xyz(steps, 0),
        "quad_shifts": [side.bit_length() - 1 for side in quad[:2]],
        "quad_x": [k % quad[0] for k in range(4)],
        "quad_y": [k // quad[0] for k in range(4)],
    }
    for part in input.parts():
        for box in runs_within(part[:-1], max(input.chunk_limit // input.planes, 1)):
            first, size = box_start(box, steps), box_shape(box)
            chunk = Chunk((*box, part[-1]), whole_chunk(input).axes if is_run else None)
            if is_run:
                clipping = _Clipping((first, 0, 0), (math.prod(size), 1, 1), axes, quad)
            else:
                start = xyz(tuple(each.start for each in box), 0)
                clipping = _Clipping(start, xyz(size, 1), axes, quad)
            placed = input.place(chunk)
            own: dict[str, Any] = {"regions_job": job | {"first_index": first}}
            if isinstance(regions.boxes, np.ndarray):
                own["regions"], count = _on_host(regions.boxes, clipping, tiling)
                grid: Grid | Slice = grid_of(ceil_div(count, tiling.workgroup_tiles), input.planes)
            else:
                own["regions"] = Scratch(regions.count * _REGION_BYTES)
                grid, count = _on_gpu(recording, regions.boxes, clipping, tiling, input.planes, own)
            code = _WALK | flags(NESTED=placed.is_nested, FLAT=is_run or len(shape) == 2)
            yield RegionTiles(code, own | placed.named("source"), grid, count)


def _on_host(
    boxes: np.ndarray[Any, Any], clipping: _Clipping, tiling: RegionTiling
) -> tuple[ConstantBuffer, int]:
    """The table of regions, and how many tiles they have."""
    wide = boxes.astype(f"{boxes.dtype.kind}8")
    starts, lengths = np.hsplit(np.minimum(wide, _FAR).astype(np.int64).clip(-_FAR), 2)
    axes, low = np.array(clipping.axes[: starts.shape[1]]), np.array(clipping.start)
    steps, high = axes[:, :3], low + clipping.size
    start = (starts.clip(0, axes[:, 3]) @ steps).clip(low, high)
    stop = np.where(steps.any(0), (starts + lengths).clip(0, axes[:, 3]) @ steps, high)
    extent = stop.clip(start, high) - start
    quads_before = np.cumsum(np.append(0, (-(-extent // clipping.quad)).prod(1)))
    shift = int(quads_before[-1]).bit_length() - tiling.most_bits
    firsts = (quads_before >> max(shift, tiling.quads.bit_length() - 1)) + np.arange(len(boxes) + 1)
    table = np.column_stack([start - low, firsts[:-1], extent, np.diff(firsts)])
    return ConstantBuffer(table.astype(np.uint32).tobytes()), int(firsts[-1])


def _on_gpu(
    recording: Recording,
    boxes: ArrayInput,
    clipping: _Clipping,
    tiling: RegionTiling,
    planes: int,
    table: dict[str, Any],
) -> tuple[Slice, int]:
    """Fills the table of regions. Gives the grid, and the most tiles that there can be."""
    count, columns = boxes.shape
    as_int64 = converted("{0}", boxes.signature.element, DTYPES["i64"], clamps=True)
    numbers = zero_past_count(SideInput("offset", (boxes,), as_int64), boxes, "vec2u()")
    code, resources = side_reader("boxes", "vec2u", numbers)
    quads = recording.array(DTYPES["u32"], (count + 1,), "the regions", FEWER_REGIONS)
    job = {"chunk_start": clipping.start, "chunk_size": clipping.size, "axes": clipping.axes}
    resources |= table | {"clip_job": job | {"columns": columns}, "region_quads": quads.buffer}
    recording.for_each(
        count + 1, "regions/clip.wesl", code | flags("NESTED", "WRITES_REGIONS"), resources
    )
    grid = Slice(Persistent("a grid", 12, len(recording.dispatches)), 0, 12)
    sizes = {"least_shift": tiling.quads.bit_length() - 1, "most_bits": tiling.most_bits}
    resources = table | {
        "cut_job": sizes | {"workgroup_tiles": tiling.workgroup_tiles, "planes": planes},
        "quads_before": running_total(recording, quads, ops.sum).buffer,
        "grid": grid,
    }
    recording.for_each(count, "regions/cut.wesl", flags("WRITES_REGIONS"), resources)
    most_quads = count * math.prod(map(ceil_div, clipping.size, clipping.quad))
    return grid, count + min(most_quads >> sizes["least_shift"], 1 << tiling.most_bits)
