"""The ways to give a result for each of several parts of an input. None gives one for all of it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpureduce._axes import Axes
from gpureduce._boxes import Shape, row_major_steps
from gpureduce.inputs._companions import Companion
from gpureduce.inputs._zip import Position


class Along(NamedTuple):
    """Along axes, as in NumPy."""

    axis: int | tuple[int, ...] | None
    keepdims: bool = False

    def labels(self, shape: Shape) -> Companion:
        """The number of each element's result, for an algorithm that groups by labels."""
        axes = Axes.of(shape, self.axis)
        steps = axes.joined(row_major_steps(axes.kept(shape)), [0] * sum(axes.is_reduced))
        return Companion("label", (Position.of(shape, steps),), "{0}")


class ByLabel(NamedTuple):
    """By the input's companion of the role "label"."""

    groups: int


class InSegments(NamedTuple):
    """The first axis is cut at offsets that the host knows, or at those of a companion."""

    offsets: np.ndarray[Any, Any] | Companion


class InBoxes(NamedTuple):
    """An image is cut into boxes. `size` has a length for each of its axes."""

    size: Shape
    # Whether what is left over at an edge joins the last box, or else is a box of its own.
    stretches: bool = False


Grouping = Along | ByLabel | InSegments | InBoxes | None
