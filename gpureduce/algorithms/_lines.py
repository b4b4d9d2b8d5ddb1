"""Cuts an input with many results into chunks, each of which one dispatch can read.

A *line* is the elements that go into one result. An array's lines run along its reduced axes. An
image's lines are boxes, which may span whole axes. The results are first cut into runs, and then
the elements of each run into chunks.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpureduce._axes import Axes
from gpureduce._boxes import (
    INDEX_RANGE,
    Box,
    Shape,
    box_shape,
    box_start,
    ceil_div,
    row_major_steps,
    run_shape,
    runs_within,
    without_carries,
)
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._tiling import check_in_rows, xyz
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.groups._kinds import Along, InBoxes
from gpureduce.inputs._input import Chunk, Input

# GPUs store textures in small rectangles, most of which a workgroup on one row would waste. Reading
# rows in pairs took the row sums of 4K r32float from 41 µs to 16 on an H100.
_ROWS_TOGETHER = 2
_ARRAY_WALKS = {
    nested: mounted("walk", "walks/lines.wesl", ShaderParts()) | flags("LINES", NESTED=nested)
    for nested in (False, True)
}
_IMAGE_WALKS = {
    (square, flat): mounted("walk", "walks/boxes.wesl") | flags(SQUARE_QUADS=square, FLAT=flat)
    for square in (False, True)
    for flat in (False, True)
}


class Indexing(NamedTuple):
    """The index of an input's first element, and what a step along each of its extents adds."""

    first: int
    steps: Shape


class LineChunk(NamedTuple):
    """What a kernel needs to read the lines of one chunk."""

    code: ShaderParts
    resources: dict[str, Any]
    lines: int
    # How many elements each line has, counting any that pad a quad.
    length: int
    # How many consecutive lines are neighbours in memory, as columns are. It is 1 for rows.
    side_by_side: int
    # Whether the four elements that a thread loads together must be consecutive in their line.
    in_quads: bool
    # Whether one wide load can bring an element from each of four neighbouring lines.
    loads_across_lines: bool = False
    # For an image: how many quads lie along one row of a box.
    row_quads: int = 0


class Lines:
    """The lines of an array. `axes` says which axes are reduced, and which are kept."""

    def __init__(
        self, input: Input, axes: Axes, indexing: Indexing | None = None, most: int | None = None
    ) -> None:
        """With `most`, no chunk spans more than that many consecutive elements of the source."""
        self.input, self.axes = input, axes
        self.indexing = indexing or Indexing(0, axes.index_steps)
        self._most = most or input.chunk_limit
        self._is_packed = input.is_packed and most is None
        largest = run_shape(axes.ordered(axes.shape), self._most)
        self._chunk = [largest[axes.order.index(k)] for k in range(len(largest))]

    @staticmethod
    def of(input: Input, grouping: Along | InBoxes) -> Lines:
        if isinstance(grouping, InBoxes):
            return Boxes(input, grouping)
        axes = grouping.axes.with_kept_axis(input.planes)
        return (ImageLines if input.signature.is_image else Lines)(input, axes)

    @property
    def most_results(self) -> int:
        """How many consecutive results one chunk can serve."""
        return math.prod(self.axes.kept(self._chunk))

    def _parts(self) -> list[Box]:
        return list(self.input.parts())

    def result_runs(self, most: int) -> Iterator[tuple[int, Box]]:
        """Runs of up to `most` consecutive results: the number of the first, and their box."""
        if not self.axes.results:
            return
        kept = self.axes.kept(self.axes.shape)
        spans = {
            box_start(box, row_major_steps(kept)): box for box in map(self.axes.kept, self._parts())
        }
        for span in spans.values():
            # A part that is narrower than the input has consecutive results only within a row.
            partial = [k for k, length in enumerate(box_shape(span)) if length < kept[k]]
            consecutive = math.prod(box_shape(span)[max(partial, default=0) :])
            for run in runs_within(span, max(min(most, consecutive, self.most_results), 1)):
                yield box_start(run, row_major_steps(kept)), run

    def chunks(self, results: Box) -> Iterator[Chunk]:
        """The chunks that hold the elements of a run of results, in order.

        There is at least one.
        """
        axes, (first, steps) = self.axes, self.indexing
        places = math.prod(axes.reduced(self._chunk))
        if self._is_packed:
            places = max(self._most // math.prod(box_shape(results)), places)
        for part in self._parts():
            pairs = zip(axes.kept(part), results, strict=True)
            if all(own.start <= run.start < own.stop for own, run in pairs):
                for run in runs_within(axes.reduced(part), places):
                    for piece in without_carries(run, axes.reduced(steps), first):
                        yield Chunk(axes.joined(results, piece), axes)

    def walk(
        self, chunk: Chunk, in_order: bool = False, only_arithmetic: bool = False
    ) -> LineChunk:
        placed, shape = self.input.place(chunk), box_shape(chunk.box)
        first, steps = self.indexing
        length = math.prod(self.axes.reduced(shape))
        is_aligned = 0 in placed.phases and length % 4 == 0 and self.input.signature.job == "buffer"
        indices = chunk.strided([step % INDEX_RANGE for step in steps])
        high, low = divmod(first + box_start(chunk.box, steps), INDEX_RANGE)
        resources = {
            "walk.lines": {"aligned_quads": is_aligned, "index_high": high},
            "walk.strides": indices.uniform(low),
            **placed.named("source"),
        }
        return LineChunk(
            _ARRAY_WALKS[placed.is_nested or len(indices.x) > 1],
            resources,
            math.prod(self.axes.kept(shape)),
            length,
            placed.side_by_side,
            is_aligned,
            placed.loads_across_lines,
        )


class ImageLines(Lines):
    """The lines of an image, which are read as boxes of texels."""

    def _boxes(self, box: Box) -> tuple[Box, Shape, Shape]:
        """For a chunk: its texels, the size of one line's box, and the lines along each axis."""
        pairs = list(zip(box_shape(box), self.axes.is_reduced, strict=True))
        sizes = tuple(length if gone else 1 for length, gone in pairs)
        return box, sizes, tuple(1 if gone else length for length, gone in pairs)

    def walk(
        self, chunk: Chunk, in_order: bool = False, only_arithmetic: bool = False
    ) -> LineChunk:
        if in_order and all(self.axes.is_reduced[-3:-1]):
            check_in_rows(self.input)
        texels, *others = self._boxes(chunk.box)
        steps = self.indexing.steps
        size, box, counts = (xyz(each[:-1], 1) for each in (box_shape(texels), *others))
        largest = [max(b, s - (n - 1) * b) for s, b, n in zip(size, box, counts, strict=True)]
        # Square quads suit textures. Otherwise a quad runs along the innermost axis that is long.
        is_square = min(largest[:2]) > 1 and not in_order
        long_axis = next((k for k, length in enumerate(largest) if length > 1), 0)
        quad = (2, 2, 1) if is_square else tuple(4 if k == long_axis else 1 for k in range(3))
        quads = [ceil_div(length, span) for length, span in zip(largest, quad, strict=True)]
        boxes = {
            "size": size,
            "first_index": box_start(texels, steps) % INDEX_RANGE,
            "box_size": box,
            "counts": counts,
            "quads": quads,
            "quad_size": quad,
            "quad_x": [k % quad[0] for k in range(4)],
            "quad_y": [k // quad[0] % quad[1] for k in range(4)],
            "quad_z": [k // (quad[0] * quad[1]) for k in range(4)],
            "index_steps": [step % INDEX_RANGE for step in xyz(steps[:-1], 0)],
        }
        resources = {"boxes": boxes, **self.input.place(Chunk(texels)).named("source")}
        gathers = is_square and self.input.signature.gathers[only_arithmetic]
        lines, length = math.prod(counts), 4 * math.prod(quads)
        if box[0] == 1:
            side_by_side = counts[0]
        elif in_order and box[1] == 1:
            # A thread's texels are consecutive, so its neighbours do best to take the next rows.
            side_by_side = counts[1]
        elif box[1] == 1:
            side_by_side = min(counts[1], _ROWS_TOGETHER)
        else:
            side_by_side = 1
        code = _IMAGE_WALKS[gathers, size[2] == 1]
        row_quads = quads[0] if is_square else 0
        return LineChunk(code, resources, lines, length, side_by_side, True, row_quads=row_quads)


class Boxes(ImageLines):
    """Each line is a box of an image. Indices count through the whole image, not the box."""

    def __init__(self, input: Input, boxes: InBoxes) -> None:
        self._size, grid = (*boxes.size, 1), (*boxes.grid, 1)
        indexing = Indexing(0, row_major_steps(input.extents))
        if input.chunk_limit >= math.prod(input.extents):
            most = math.prod(grid)
        elif all(grid):
            # The image needs several chunks, so find how many boxes fit in one.
            largest = [
                max(b, n - (g - 1) * b)
                for b, g, n in zip(self._size, grid, input.extents, strict=True)
            ]
            axis = next(k for k in range(len(grid)) if largest[k] > 1 or k == len(grid) - 2)
            span = min(largest[axis], input.extents[axis]) * math.prod(input.extents[axis + 1 :])
            if span > input.chunk_limit and not input.is_packed:
                raise ArgumentError(
                    "a row of tiles is too large for one binding; use smaller tiles"
                )
            most = input.chunk_limit // math.prod(map(min, largest, input.extents))
            most = (
                most if input.is_packed else input.chunk_limit // span * math.prod(grid[axis + 1 :])
            )
        else:
            most = 1
        super().__init__(input, Axes.of(grid, ()), indexing, max(most, 1))

    def _parts(self) -> list[Box]:
        return [tuple(slice(0, length) for length in self.axes.shape)]

    def _boxes(self, box: Box) -> tuple[Box, Shape, Shape]:
        along = zip(box, self._size, self.axes.shape, self.input.extents, strict=True)
        texels = tuple(
            slice(s.start * b, n if s.stop == last else s.stop * b) for s, b, last, n in along
        )
        return texels, tuple(map(min, self._size, self.input.extents)), box_shape(box)
