"""From a default or forced launch shape to a tiling, within the limits of the device."""

from __future__ import annotations

import math

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import Code, flags
from gpureduce.reducers import _profiles
from gpureduce.reducers._tiling import Reading, Size, Tiling, ceil_div, tiling_for

# Lavapipe 22 silently stops a thread's loops after 65,535 iterations in all.
MAX_BLOCK = 16384
_MAX_THREADS = 4096
_FEWEST_DEFAULT_THREADS = 32
# More trips than this are folded in a cascade, to keep float sums accurate.
_SHORT_RUN = 8
# A collector falls behind if its threads times a tile's elements are fewer. For 8192² on an H100,
# 64 threads collecting tiles of 1,024 took 323 µs, and two dispatches with tiles of 512 took 94.
_COLLECTOR_PACE = 1 << 19
# Two variables in workgroup memory, each of which counts as 16 bytes.
_COLLECTOR_BYTES = 32


@attrs.frozen
class Request:
    """What the caller fixed. A buffer's sizes have one row."""

    workgroup: Size | None = None
    block: Size | None = None
    # The names of those two properties, for messages.
    names: tuple[str, str] = ("force_workgroup_size", "block_size")
    # Set when tiles are results: then they keep their size, counted in texels of this many samples.
    samples_per_texel: int | None = None
    merge_block: int | None = None
    max_workgroups: int | None = None


@attrs.frozen
class Launch:
    tiling: Tiling
    code: Code
    flat: bool
    collects: bool = False
    max_stretch: int = 1
    fewest_tiles: int = 1

    def tiling_for(self, count: int) -> Tiling:
        tiles = ceil_div(count, math.prod(self.tiling.tile))
        factor = min(max(tiles // self.fewest_tiles, 1), self.max_stretch)
        return self.tiling.stretched(factor, flat=self.flat)


@attrs.frozen
class Load:
    """What an operator asks of a workgroup."""

    state_bytes: int
    state_words: int
    in_order: bool
    holds_bool: bool = False
    # Whether it only does float arithmetic, in which a GPU takes subnormals for zeros anyway.
    only_arithmetic: bool = False


def choose_launch(device: wgpu.GPUDevice, reading: Reading, load: Load, request: Request) -> Launch:
    profile = _profiles.profile_of(device)
    shape = profile.shape_for(reading, load.state_words)
    workgroup = request.workgroup or _fitting(shape.workgroup, load, device)
    check_workgroup(workgroup, request.names[0], device)
    threads = math.prod(workgroup)
    spare_bytes = _spare_workgroup_memory(threads, load, request.names[0], device)
    block = request.block or shape.block
    flat, samples = reading.kind == "buffer", request.samples_per_texel or 1
    tiling = tiling_for(
        threads,
        (workgroup[0] * block[0] * samples, workgroup[1] * block[1]),
        shape.batch,
        flat=flat,
        in_order=load.in_order,
        gathers=reading.gathers(load.only_arithmetic) and not load.in_order,
    )
    # Only whole quads for each thread make the tile a whole number of patches.
    if not flat and block[0] % 2 == block[1] % 2 == 0:
        tiling = attrs.evolve(tiling, patch=workgroup)
    keeps_tiles = request.block is not None or request.samples_per_texel is not None
    max_stretch = 1 if keeps_tiles else shape.max_stretch
    collects = (
        profile.collects
        and not load.in_order
        and reading.segments == 1
        and (request.samples_per_texel, request.merge_block, request.max_workgroups) == (None,) * 3
        # The collector's loops stay short.
        and threads >= 64
        and threads * math.prod(tiling.tile) >= _COLLECTOR_PACE
        and spare_bytes >= _COLLECTOR_BYTES
    )
    code = _fold_code(device, tiling, max_stretch, load) | flags(
        UNMASKED_TILES=shape.unmasked == "tiles",
        UNMASKED_BATCHES=shape.unmasked == "batches",
        SOLE_SENDERS=collects,
        PAIRS=collects and load.state_words <= 2,
    )
    return Launch(tiling, code, flat, collects, max_stretch, shape.fewest_tiles)


def merge_launch(device: wgpu.GPUDevice, threads: int, block: int | None, load: Load) -> Launch:
    """For the layers that fold the states of earlier ones."""
    length = max(threads * (block or 16), 2)
    batch = _profiles.profile_of(device).merge_batch if load.state_words <= 4 else 1
    tiling = tiling_for(threads, (length, 1), batch, flat=True, in_order=load.in_order)
    return Launch(tiling, _fold_code(device, tiling, 1, load) | flags("MERGING"), flat=True)


def can_use_subgroups(device: wgpu.GPUDevice, threads: int) -> bool:
    # Lavapipe 22 miscounts the subgroups if the last one is partial.
    return "subgroup" in device.features and threads % 32 == 0


def _fold_code(device: wgpu.GPUDevice, tiling: Tiling, max_stretch: int, load: Load) -> Code:
    subgroups = (
        can_use_subgroups(device, tiling.threads)
        and not load.in_order
        # Shuffled bools came out false on NVIDIA's driver.
        and not load.holds_bool
        and load.state_words <= _profiles.profile_of(device).max_shuffled_words
    )
    return tiling.code | trip_code(tiling.trips * max_stretch) | flags(SUBGROUPS=subgroups)


def trip_code(most_trips: int) -> Code:
    return flags(ONE_TRIP=most_trips == 1, MANY_TRIPS=most_trips > _SHORT_RUN)


def fitting_threads(device: wgpu.GPUDevice, usual: int, load: Load, request: Request) -> int:
    """The threads of a flat workgroup: those asked for, else up to `usual`."""
    workgroup = request.workgroup or _fitting((usual, 1), load, device)
    check_workgroup(workgroup, request.names[0], device)
    _spare_workgroup_memory(workgroup[0], load, request.names[0], device)
    return workgroup[0]


def most_threads(device: wgpu.GPUDevice) -> int:
    """Workgroups are launched with one dimension, whatever the shape of their tile."""
    names = ("max-compute-invocations-per-workgroup", "max-compute-workgroup-size-x")
    return int(min(_MAX_THREADS, *(device.limits[name] for name in names)))


def check_workgroup(workgroup: Size, name: str, device: wgpu.GPUDevice) -> None:
    if (threads := math.prod(workgroup)) > most_threads(device):
        raise ArgumentError(
            f"{name} asks for {threads} threads in a workgroup, but the device's limit is "
            f"{most_threads(device)}; choose a smaller one, or None"
        )


def check_block(elements: int, name: str) -> None:
    if elements > MAX_BLOCK:
        raise ArgumentError(
            f"{name} gives each thread {elements:,} elements, but the limit is {MAX_BLOCK:,}; "
            "choose a smaller block, or None"
        )


def _fitting(workgroup: Size, load: Load, device: wgpu.GPUDevice) -> Size:
    memory = device.limits["max-compute-workgroup-storage-size"]
    allowed = min(max(memory // load.state_bytes, _FEWEST_DEFAULT_THREADS), most_threads(device))
    width, height = workgroup
    while width * height > allowed:
        width, height = (width, height // 2) if height > 1 else (width // 2, 1)
    return width, height


def _spare_workgroup_memory(threads: int, load: Load, name: str, device: wgpu.GPUDevice) -> int:
    """Vulkan drivers do not check this themselves."""
    memory: int = device.limits["max-compute-workgroup-storage-size"]
    if threads * load.state_bytes > memory:
        fit = memory // load.state_bytes
        remedy = f"set {name} to at most {fit} threads, or use" if fit else "use"
        raise ArgumentError(
            f"an accumulator of {load.state_bytes:,} bytes for each of {threads} threads exceeds "
            f"the device's {memory:,} bytes of workgroup memory; {remedy} a smaller accumulator"
        )
    return memory - threads * load.state_bytes
