"""The two kinds of grouping that algorithms take.

With *ranges*, a group's elements are known from where they lie. With *keys*, each element says
which group it is in. A stable sort turns keys into ranges, and `algorithms/_ranges_to_keys.py` goes
the other way.
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from gpureduce._axes import Axes
from gpureduce._boxes import Shape, ceil_div
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.runtime._length import Length

# The offsets of more equal segments than this are computed on the GPU instead of being uploaded.
_MOST_ON_HOST = 1 << 20


@attrs.frozen(eq=False)
class Groups:
    # The axes that the groups give a result.
    shape: Shape
    # How many of the boxes or segments exist, if a `Select` or the like holds them.
    filled: Length | None = attrs.field(default=None, kw_only=True)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def key_count(self) -> int | None:
        """How many keys it takes to tell the groups apart, or None if they are the whole source."""
        return None if self.is_whole else self.count

    @property
    def is_whole(self) -> bool:
        """Whether all elements are in one group."""
        return False


@attrs.frozen(eq=False)
class Keys(Groups):
    """Each element's "label", a side input, is the flat number of its group.

    An element whose label is past the last group is in no group.
    """


@attrs.frozen(eq=False)
class Along(Groups):
    """Ranges that span some axes, as in NumPy. With no grouping, that is all of them."""

    axes: Axes

    @classmethod
    def of(
        cls, shape: Shape, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
    ) -> Along:
        axes = Axes.of(shape, axis)
        return cls(axes.result_shape(keepdims), axes)

    @property
    def is_whole(self) -> bool:
        return all(self.axes.is_reduced)

    @property
    def are_rows(self) -> bool:
        """Whether the reduced axes come last, so that each group's elements follow each other."""
        return list(self.axes.is_reduced) == sorted(self.axes.is_reduced)


@attrs.frozen(eq=False)
class InBoxes(Groups):
    """Ranges that are the boxes of a grid. `size` and `grid` have a length for each axis."""

    size: Shape
    grid: Shape

    @classmethod
    def of(cls, shape: Shape, size: Shape, *, stretches: bool = False) -> InBoxes:
        """With `stretches`, what is left over at an edge joins the last box."""
        pairs = zip(shape, size, strict=True)
        grid = tuple(max(n // b, min(n, 1)) if stretches else ceil_div(n, b) for n, b in pairs)
        return cls(grid, size, grid)


@attrs.frozen(eq=False)
class InSegments(Groups):
    """Ranges between offsets along one axis.

    The offsets are on the host, or read on the GPU, or they cut a `Length` into equal parts.
    """

    segments: int
    offsets: np.ndarray[Any, Any] | SideInput | Length
    # The axis that is cut, while the others are kept. None cuts the first, and reduces the others.
    axis: int | None = None

    def host_offsets(self) -> np.ndarray[Any, Any] | None:
        """The offsets, or None if only the GPU knows them or had better compute them."""
        if not isinstance(self.offsets, Length) or self.offsets.count:
            return self.offsets if isinstance(self.offsets, np.ndarray) else None
        if self.segments > _MOST_ON_HOST and self.offsets.most < 1 << 31:
            return None
        whole, rest = divmod(self.offsets.most, self.segments)
        numbers = np.arange(self.segments + 1, dtype=np.int64)
        return numbers * whole + numbers * rest // self.segments
