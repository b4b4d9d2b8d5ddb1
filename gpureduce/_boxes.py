"""Cuts arrays into *boxes*: a slice on each axis."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

Shape = tuple[int, ...]
Box = tuple[slice, ...]

INDEX_RANGE = 1 << 32


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_power_of_two(n: int) -> int:
    """The least power of two that is at least `n`."""
    return 1 << max(n - 1, 0).bit_length()


def floor_power_of_two(n: int) -> int:
    """The greatest power of two that is at most `n`, or 1 if there is none."""
    return 1 << max(n, 1).bit_length() - 1


def whole_box(shape: Sequence[int]) -> Box:
    return tuple([slice(0, length) for length in shape])


def row_major_steps(shape: Sequence[int]) -> Shape:
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def box_shape(box: Box) -> Shape:
    return tuple([part.stop - part.start for part in box])


def box_start(box: Box, steps: Sequence[int]) -> int:
    return sum(part.start * step for part, step in zip(box, steps, strict=True))


def box_end(box: Box, steps: Sequence[int]) -> int:
    """The index of the box's last element, given the step along each axis."""
    return sum((part.stop - 1) * step for part, step in zip(box, steps, strict=True))


def run_shape(shape: Sequence[int], most: int) -> Shape:
    """The largest box of at most `most` elements that are consecutive in row-major order."""
    extents: list[int] = []
    for length in reversed(shape):
        extents.insert(0, max(min(length, most), 1))
        most //= max(length, 1)
    return tuple(extents)


def runs(shape: Sequence[int], most: int) -> Iterator[Box]:
    """Covers the shape with boxes of `run_shape`, in order. An empty shape gets one empty box."""
    if math.prod(shape) <= max(most, 0):
        return iter([whole_box(shape)])
    cuts = [
        [slice(start, min(start + extent, length)) for start in range(0, length, extent)]
        for length, extent in zip(shape, run_shape(shape, most), strict=True)
    ]
    return itertools.product(*cuts)


def runs_within(box: Box, most: int) -> Iterator[Box]:
    """As `runs`, for a box that need not start at the origin."""
    for run in runs(box_shape(box), most):
        yield tuple(
            slice(b.start + r.start, b.start + r.stop) for b, r in zip(box, run, strict=True)
        )


def without_carries(box: Box, steps: Sequence[int], first_index: int) -> Iterator[Box]:
    """Halves a box until the indices in each part share their high 32 bits."""
    first, last = first_index + box_start(box, steps), first_index + box_end(box, steps)
    shape = box_shape(box)
    if 0 in shape or first // INDEX_RANGE == last // INDEX_RANGE:
        yield box
        return
    axis = max((k for k, length in enumerate(shape) if length > 1), key=steps.__getitem__)
    middle = box[axis].start + shape[axis] // 2
    for half in slice(box[axis].start, middle), slice(middle, box[axis].stop):
        yield from without_carries((*box[:axis], half, *box[axis + 1 :]), steps, first_index)
