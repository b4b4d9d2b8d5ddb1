"""The launch shapes that are worth timing."""

from __future__ import annotations

import itertools
import math

import wgpu

from gpureduce.gpu._device import backend_of, most_threads
from gpureduce.policy import _table
from gpureduce.policy._table import Extent

# The workgroup sizes and the blocks to try. Blocks that differ only in height mostly share a
# shader.
_GPU_GRID = (
    ((8, 8), (8, 16), (8, 32), (16, 16), (16, 32)),
    ((4, 2), (8, 2), (16, 2), (8, 4), (16, 4)),
)
_CPU_GRID = (
    ((8, 1), (8, 2), (8, 4), (8, 8)),
    ((16, 8), (16, 16), (32, 16), (64, 16)),
)


def _most_threads(device: wgpu.GPUDevice) -> int:
    """Metal skips a dispatch with more threads than its shader allows, which would look fast."""
    return min(most_threads(device), 256) if backend_of(device) == "Metal" else most_threads(device)


def _grid(device: wgpu.GPUDevice) -> tuple[list[Extent], list[Extent]]:
    workgroups, blocks = _CPU_GRID if _table.policy_of(device).is_cpu else _GPU_GRID
    return [size for size in workgroups if math.prod(size) <= _most_threads(device)], list(blocks)


def free_shapes(device: wgpu.GPUDevice) -> list[tuple[Extent, Extent]]:
    """Every pair of a workgroup size and a block to try."""
    return list(itertools.product(*_grid(device)))


def shapes_of_tile(device: wgpu.GPUDevice, tile: tuple[int, ...]) -> list[tuple[Extent, Extent]]:
    """Pairs that multiply to `tile`. They differ in the number of threads, which matters most."""
    most = _most_threads(device)
    across, down = ([n for n in range(1, most + 1) if side % n == 0] for side in tile)
    by_threads = {x * y: (x, y) for x in across for y in down if x * y <= most}
    nearest = (
        min(by_threads, key=lambda threads: octaves(threads, math.prod(usual)))
        for usual in _grid(device)[0]
    )
    workgroups = [by_threads[threads] for threads in dict.fromkeys(nearest)]
    return [((x, y), (tile[0] // x, tile[1] // y)) for x, y in workgroups]


def octaves(a: float, b: float) -> float:
    """How many doublings lie between two numbers."""
    return abs(math.log2(a / b))
