"""The two stages that every reducer is made of.

The *tile stage* folds each tile of a source into a state. The *merge stage* folds a buffer of
states, layer by layer, into results. Where a launch *collects*, the tile stage does that too.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import Code, mounted
from gpureduce.gpu._dispatch import Grid, Step, storage_buffer
from gpureduce.gpu._pipelines import Kernel, PipelineCache
from gpureduce.gpu._words import laid_out_words, packed_words, scalars_of, word_count
from gpureduce.ops._instance import Instance
from gpureduce.reducers._launch import Launch, Load
from gpureduce.reducers._tiling import Tiling, Window, ceil_div, channel_code
from gpureduce.wesl import Array

_LARGEST_STATE = 1 << 16


def load_of(
    instance: Instance, channels: int, *, in_order: bool, only_arithmetic: bool = False
) -> Load:
    state = Array(instance.accumulator, channels)
    # A state that fits no workgroup is refused by its size, without counting its words.
    if state.size > _LARGEST_STATE:
        return Load(state.size, state.size // 4, in_order)
    holds_bool = instance.is_bool or any(
        scalar.name == "bool" for _, scalar, _ in scalars_of(state)
    )
    return Load(state.size, word_count(state), in_order, holds_bool, only_arithmetic)


def fold_code(instance: Instance, channels: int) -> Code:
    """The operator, and the packages that move its states and results."""
    state_words = packed_words(
        "state_words",
        Array(instance.accumulator, channels),
        "gpureduce::fold::state::State",
        readers=(
            ("read_partial", "source::read_word"),
            ("receive", "gpureduce::fold::mailbox::receive_word"),
        ),
        writers=(
            ("write_partial", "gpureduce::fold::output::write_partial_word"),
            ("send", "gpureduce::fold::mailbox::send_word"),
        ),
        mappers=(("shuffle_down", "gpureduce::fold::subgroup::shuffle_word"),),
    )
    write_word = "gpureduce::fold::output::write_result_word"
    result_words = laid_out_words("result_words", instance.result, "op::Finished", write_word)
    return instance.code | channel_code(channels) | state_words | result_words


def working_buffer(device: wgpu.GPUDevice, size: int, what: str) -> wgpu.GPUBuffer:
    check_bindable(device, size, what)
    return storage_buffer(device, size, what, wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST)


def check_bindable(
    device: wgpu.GPUDevice,
    size: int,
    what: str,
    remedy: str = "choose a larger block or workgroup, so that there are fewer tiles",
) -> None:
    if size > (limit := device.limits["max-storage-buffer-binding-size"]):
        raise ArgumentError(
            f"{what} would take {size:,} bytes, and the device binds at most {limit:,}; {remedy}"
        )


def slot_count(windows: Sequence[Window]) -> int:
    return sum(math.prod(window.tiles) for window in windows)


def new_mailbox(device: wgpu.GPUDevice, slots: int, state_words: int) -> wgpu.GPUBuffer:
    """For fold/mailbox.wesl. Its tags stay in step while the layout is the same."""
    rows = state_words + ceil_div(state_words, 31)
    return working_buffer(device, 4 * rows * slots, "the partial results")


def split_grid(
    grid: Grid, most: int, most_in_all: int | None = None
) -> Iterator[tuple[Grid, Grid]]:
    """The first workgroup and the size of each dispatch that a grid takes."""
    budget, extents = most_in_all or math.prod(grid), []
    for length in grid:
        extents.append(min(length, most, budget))
        budget //= extents[-1]
    (width, height, depth), (across, down, deep) = grid, extents
    starts = range(0, depth, deep), range(0, height, down), range(0, width, across)
    for z, y, x in itertools.product(*starts):
        yield (x, y, z), (min(across, width - x), min(down, height - y), min(deep, depth - z))


@attrs.frozen
class TileStage:
    """A kernel that folds tiles, and how many workgroups a dispatch of it may have."""

    kernel: Kernel
    most_per_dimension: int
    most_in_all: int | None = None

    def steps(
        self,
        windows: Sequence[Window],
        tiling: Tiling,
        *,
        results: wgpu.GPUBuffer | None = None,
        partials: wgpu.GPUBuffer | None = None,
        mailbox: wgpu.GPUBuffer | None = None,
        segmented: bool = False,
    ) -> list[Step]:
        """Each tile's state goes into its slot of `partials`, or finished into that of `results`.

        With a `mailbox`, the last dispatch folds them all into `results`. If `segmented`, a
        tile's y is its segment, and the slots of a segment are consecutive across the windows.
        """
        buffers = {"fold_results": results, "fold_partials": partials, "fold_mailbox": mailbox}
        segment_length = sum(window.tiles[0] for window in windows)
        finishes = partials is None and mailbox is None
        shared = {"trips": tiling.trips, "finishes": finishes, "slots": slot_count(windows)}
        steps, first_slot = [], 0
        for window in windows:
            width, height, depth = window.tiles
            job = shared | {
                "tiles": window.tiles,
                "first_slot": first_slot,
                "slot_strides": (1, segment_length if segmented else width, width * height),
            }
            steps += self._dispatches(window.tiles, job, {**window.resources, **buffers})
            first_slot += width if segmented else width * height * depth
        if mailbox:
            steps[-1] = _with_collector(steps[-1])
        return steps

    def _dispatches(
        self, grid: Grid, job: dict[str, Any], resources: Mapping[str, Any]
    ) -> list[Step]:
        return [
            Step(self.kernel, {**resources, "fold_job": {**job, "first_tile": first}}, size)
            for first, size in split_grid(grid, self.most_per_dimension, self.most_in_all)
        ]


def _with_collector(step: Step) -> Step:
    job = {**step.resources["fold_job"], "finishes": True}
    return attrs.evolve(step, resources={**step.resources, "fold_job": job})


def tile_stage(
    device: wgpu.GPUDevice,
    cache: PipelineCache,
    code: Code,
    launch: Launch,
    max_workgroups: int | None = None,
) -> TileStage:
    """`code` has the source, the selection and the `fold_code`."""
    entry = "reduce_collect.wesl" if launch.collects else "reduce_layer.wesl"
    kernel = cache._kernel(device, entry, code | launch.code)
    most = device.limits["max-compute-workgroups-per-dimension"]
    return TileStage(kernel, most, max_workgroups)


@attrs.frozen
class MergeStage:
    tiles: TileStage
    tiling: Tiling

    def layer_lengths(self, length: int) -> list[int]:
        """How many states of each segment go into each layer. One state needs no layer."""
        lengths = []
        while length > 1:
            lengths.append(length)
            length = ceil_div(length, self.tiling.tile[0])
        return lengths

    def steps(
        self,
        layers: Sequence[wgpu.GPUBuffer],
        length: int,
        segments: int,
        results: wgpu.GPUBuffer,
    ) -> list[Step]:
        """`layers[0]` holds `segments` runs of `length` states. The others are working space."""
        steps, tile_length = [], self.tiling.tile[0]
        for source, target in itertools.pairwise([*layers, None]):
            window = {"segment_length": length, "tile_length": tile_length}
            length = ceil_div(length, tile_length)
            resources = {"source_window": window, "source_partials": source}
            steps += self.tiles.steps(
                [Window(resources, (length, segments, 1))],
                self.tiling,
                results=None if target else results,
                partials=target,
                segmented=True,
            )
        return steps


def merge_stage(
    device: wgpu.GPUDevice,
    cache: PipelineCache,
    code: Code,
    launch: Launch,
    max_workgroups: int | None = None,
) -> MergeStage:
    """`code` is the `fold_code`."""
    code |= mounted("source", "load/partials.wesl")
    return MergeStage(tile_stage(device, cache, code, launch, max_workgroups), launch.tiling)
