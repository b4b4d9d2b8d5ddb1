"""Cuts an input into chunks, and each chunk into a tile for each workgroup.

A *chunk* is what one dispatch reads. A thread reads its part of a tile in *iterations*. In each it
loads a *batch* of *quads*, and a quad is four elements. A *walk* is the shader module that says
where each quad lies (kernels/walks/quad.wesl).
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._axes import Axes
from gpureduce._boxes import (
    INDEX_RANGE,
    Shape,
    box_end,
    box_shape,
    box_start,
    ceil_div,
    ceil_power_of_two,
    row_major_steps,
    runs,
    runs_within,
    whole_box,
    without_carries,
)
from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted, thresholds
from gpureduce.gpu._device import most_threads
from gpureduce.gpu._dispatch import Grid
from gpureduce.inputs._input import Chunk, Input
from gpureduce.policy._table import Extent, LaunchShape
from gpureduce.runtime._recording import Kernel

# More iterations than this are folded in groups of eight, to keep float sums accurate.
_SHORT_RUN = 8
# The most that one dispatch writes, which keeps positions well within u32.
MOST_CHUNK_BYTES = 1 << 30


@attrs.frozen
class Tiling:
    """How the threads of a workgroup read its tile."""

    threads: int
    # In elements. An array's tile has one row.
    tile: Extent
    batch: int
    iterations: int
    is_image: bool = False
    in_order: bool = False
    # Whether a quad is 2×2 neighbours, as `textureGather` needs.
    square_quads: bool = False
    # The rectangle of quads that a workgroup fetches at once, if they are not taken row by row.
    patch: Extent | None = None

    @classmethod
    def of(cls, threads: int, tile: Extent, max_batch: int, **fields: Any) -> Tiling:
        width, height = tile
        if not fields.get("is_image"):
            # Wide loads need each tile to start on a quad.
            tile = (width * height + -width * height % 4, 1)
        quads = ceil_div(width * height, 4)
        if fields.get("is_image") and not fields.get("in_order"):
            quads = ceil_div(width, 2) * ceil_div(height, 2)
        per_thread = ceil_div(quads, threads)
        batch = min(max_batch, ceil_power_of_two(per_thread))
        return cls(threads, tile, batch, ceil_div(per_thread, batch), **fields)

    @property
    def capacity(self) -> int:
        """How many elements a workgroup reads, inside its tile or not."""
        return self.threads * self.iterations * self.batch * 4

    def stretched(self, count: int, fewest_tiles: int, most: int) -> Tiling:
        """The tiling with up to `most` times the iterations, if `count` elements fill enough tiles.

        The number of iterations is in a uniform, so this compiles nothing.
        """
        width, height = self.tile
        factor = max(min(ceil_div(count, width * height) // fewest_tiles, most), 1)
        if factor == 1:
            return self
        tile = (width, height * factor) if self.is_image else (width * factor, height)
        return attrs.evolve(self, tile=tile, iterations=self.iterations * factor)

    @property
    def code(self) -> ShaderParts:
        """The constants and conditions that tell a shader its threads and its batch."""
        return (
            constants(THREADS=self.threads, BATCH=self.batch)
            | thresholds("BATCH", self.batch, (2, 4, 8))
            | thresholds("THREADS_OVER", self.threads - 1, (4, 16, 64, 256, 1024))
            | flags(IN_ORDER=self.in_order, SQUARE_QUADS=self.square_quads)
        )

    def kernels(self, root: str, code: ShaderParts) -> ChunkKernels:
        """Links `root` and `code` with this tiling's walks."""
        return ChunkKernels(
            plain=Kernel(root, code | self.walk(is_nested=False)),
            nested=Kernel(root, code | self.walk(is_nested=True)),
        )

    def walk(self, is_nested: bool) -> ShaderParts:
        if not self.is_image:
            return self.code | mounted("walk", "walks/runs.wesl") | flags(NESTED=is_nested)
        row = ceil_div(self.tile[0], 2)
        width, height = self.patch or (row, 1)
        patches = constants(PATCH_WIDTH=width, PATCH_HEIGHT=height, PATCHES_PER_ROW=row // width)
        return self.code | patches | mounted("walk", "walks/patches.wesl")


def threads_of(device: wgpu.GPUDevice, shape: LaunchShape) -> int:
    """The threads of a policy's workgroup, or as many as the device allows."""
    return min(math.prod(shape.workgroup), most_threads(device))


def iteration_code(most_iterations: int) -> ShaderParts:
    return flags(ONE_ITERATION=most_iterations == 1, MANY_ITERATIONS=most_iterations > _SHORT_RUN)


class TiledChunk(NamedTuple):
    """A chunk that is cut into at least one tile, with the resources that a kernel reads it by."""

    resources: dict[str, Any]
    grid: Grid
    # Whether the chunk spans axes that no single stride can step through, so that the shader must
    # split each position into coordinates.
    is_nested: bool
    # The index of the chunk's first element, and how many elements lie from there to its last.
    first: int
    length: int
    chunk: Chunk


class ChunkKernels(NamedTuple):
    """A kernel in two versions: for chunks with a single stride, and for nested chunks."""

    plain: Kernel
    nested: Kernel

    def for_chunk(self, chunk: TiledChunk) -> Kernel:
        return self.nested if chunk.is_nested else self.plain


def count_tiles(chunks: list[TiledChunk]) -> int:
    return sum(math.prod(chunk.grid) for chunk in chunks)


def count_of(input: Input) -> int:
    """How many elements the input has. The channels of an element count as one."""
    return sum(math.prod(box_shape(box[:-1])) for box in input.parts())


def xyz(per_axis: Shape, missing: int) -> Shape:
    """Reorders a number per axis of an image to (x, y, z). In two dimensions, z is `missing`."""
    return (missing, *per_axis)[-3:][::-1]


def whole_chunk(input: Input) -> Chunk:
    """All of an array as one chunk. One binding must be able to reach it."""
    return Chunk(whole_box(input.extents), Axes.of(input.shape, None).with_kept_axis(input.planes))


def tiles_of(
    input: Input,
    tiling: Tiling,
    most: int = INDEX_RANGE,
    *,
    from_quad: bool = False,
    origin: int = 0,
) -> list[TiledChunk]:
    """Cuts an input into chunks of at most `most` consecutive elements, in source order.

    For an array, `origin` is the index of its first element. With `from_quad`, the first element of
    each chunk starts a quad, even if that rules out wide loads.
    """
    most = max(min(most, input.chunk_limit // input.planes), 1)
    if tiling.is_image:
        return list(_image_tiles(input, tiling, most))
    axes, steps, chunks = whole_chunk(input).axes, row_major_steps(input.shape), []
    for run in runs(input.shape, most):
        for box in without_carries(run, steps, origin):
            chunk = Chunk((*box, slice(0, input.planes)), axes)
            first = origin + box_start(box, steps)
            chunks.append(tiles_along(input, chunk, first, tiling, from_quad))
    return chunks


def tiles_along(
    input: Input, chunk: Chunk, first: int, tiling: Tiling, from_quad: bool
) -> TiledChunk:
    """The tiles of each line of an array's chunk, whose first element has the index `first`.

    With `from_quad`, that element starts a quad, even if that rules out wide loads.
    """
    assert chunk.axes is not None
    placed, shape, tile = input.place(chunk), box_shape(chunk.box), tiling.tile[0]
    length = math.prod(chunk.axes.reduced(shape))
    # The first quad starts this many places before the first element, to be aligned.
    lead = 0 if from_quad else min(placed.phases, default=0)
    can_be_whole = tile == tiling.capacity and lead in placed.phases
    walk = {
        "lead": lead,
        "length": length,
        "tile_quads": tile // 4,
        "whole_tiles": (lead > 0, (lead + length) // tile if can_be_whole else 0),
        "first_index": divmod(first, INDEX_RANGE)[::-1],
    }
    grid = max(ceil_div(lead + length, tile), 1), math.prod(chunk.axes.kept(shape)), 1
    return TiledChunk(
        {"run": walk, **placed.named("source")}, grid, placed.is_nested, first, length, chunk
    )


def in_rows(
    chunk: TiledChunk, tiling: Tiling, rows: int | None = None, first_row: int = 0
) -> TiledChunk:
    """Recuts an image's chunk into tiles that follow source order, for walks/rows.wesl.

    The tiles cover `rows` rows from `first_row`, or else the whole chunk.
    """
    image = chunk.resources["image"]
    width, height = image["size"]
    tile_quads = tiling.capacity // 4
    run_quads = ceil_div(width, 4) * (rows or height * chunk.grid[2])
    walk = {
        "size": (width, height or 1),
        "first_row": first_row,
        "run_quads": run_quads,
        "row_quads": ceil_div(width, 4) or 1,
        "tile_quads": tile_quads,
    }
    resources = {**chunk.resources, "rows": image | walk}
    return chunk._replace(resources=resources, grid=(ceil_div(run_quads, tile_quads) or 1, 1, 1))


def in_source_order(tiling: Tiling, input: Input) -> Tiling:
    """If the order matters, an image's tiles are whole rows, or pieces of one row."""
    if not (tiling.is_image and tiling.in_order):
        return tiling
    check_in_rows(input)
    width = min(max(max(box_shape(box)[-2] for box in input.parts()), 1), tiling.capacity)
    return attrs.evolve(tiling, tile=(width, tiling.capacity // width))


def is_in_rows(input: Input) -> bool:
    """Whether an image's parts follow each other in source order, and do not lie side by side."""
    return input.is_ragged or all(box_shape(box)[-2] >= input.shape[-1] for box in input.parts())


def check_in_rows(input: Input) -> None:
    if not is_in_rows(input):
        raise ArgumentError(
            "an operator with commutative=False cannot read textures that lie side by side; "
            "pass a flat list, which is read one texture after another"
        )


def _image_tiles(input: Input, tiling: Tiling, most: int) -> Iterator[TiledChunk]:
    tile, before = tiling.tile, 0
    # An odd side leaves part of some quads outside, and then the capacity exceeds the area.
    is_exact = tile[0] * tile[1] == tiling.capacity
    for part in input.parts():
        steps = row_major_steps(box_shape(part) if input.is_ragged else input.extents)
        origin = before - box_start(part, steps) if input.is_ragged else 0
        before += math.prod(box_shape(part))
        # A part that is narrower than the image spans more elements than it has.
        own = max(most * math.prod(box_shape(part)[-3:]) // max(math.prod(input.shape[-2:]), 1), 1)
        for box in runs_within(part, most if input.is_ragged else own):
            layers, height, width, _ = (1, *box_shape(box))[-4:]
            first, size = origin + box_start(box, steps), (width, height) if layers else (0, 0)
            walk = {
                "size": size,
                "tile_size": tile,
                "whole_tiles": (size[0] // tile[0], size[1] // tile[1]) if is_exact else (0, 0),
                "first_index": first % INDEX_RANGE,
                "row_pitch": steps[-3],
                "layer_pitch": (0, *steps)[-4] % INDEX_RANGE,
            }
            grid = ceil_div(width, tile[0]) or 1, ceil_div(height, tile[1]) or 1, layers or 1
            resources = {"image": walk, **input.place(Chunk(box)).named("source")}
            yield TiledChunk(
                resources, grid, False, first, origin + box_end(box, steps) + 1 - first, Chunk(box)
            )
