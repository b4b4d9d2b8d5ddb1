"""Histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from gpureduce._checks import boolean, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted, reactive
from gpureduce.algorithms.histogram._histogram import histogram
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import BufferProperties, prop, real_numbers
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ir._param import Capturable
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._node import Node
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View

MAX_BINS = 65536


def check_bins(value: Any) -> Interpreted:
    """The meaning of `bins` is their number, or a tuple of their edges."""
    edges = real_numbers(value, "bins")
    if edges is None or edges.ndim == 0:
        count = integer(1, MAX_BINS)(value, "bins")
        return Interpreted(count, count)
    if edges.ndim > 1 or not 2 <= len(edges) <= MAX_BINS + 1:
        raise ArgumentError(
            f"bins must be a number, or 2 to {MAX_BINS + 1:,} edges, not an array of {edges.shape}"
        )
    if np.isnan(edges).any() or (edges[1:] < edges[:-1]).any() or edges[0] == edges[-1]:
        joint = "; a joint histogram is a count by labels, with one label for each pair of bins"
        raise ArgumentError(
            f"the edges in bins must rise and not be NaN, unlike {edges}"
            + joint * (len(edges) <= 3)
        )
    meaning = tuple(edges.astype(np.float64).tolist())
    return Interpreted(meaning, meaning)


def check_range(value: Any) -> tuple[float, float] | Capturable | None:
    if value is None or isinstance(value, Capturable):
        return value
    ends = real_numbers(value, "range")
    if ends is None or ends.shape != (2,):
        raise ArgumentTypeError(
            f"range must be (low, high), a reducer with ops.minmax, or None, not {value!r}"
        )
    low, high = map(float, ends)
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ArgumentError(
            f"range must be finite, not ({low}, {high}); None takes the data's own finite range"
        )
    if low > high:
        raise ArgumentError(f"range=({low}, {high}) is reversed; it is (low, high)")
    # As in NumPy, Python's numbers adapt to the values' type, and those of 64 bits do not.
    if np.result_type(np.float32, *value) == np.float64:
        return np.float64(low), np.float64(high)
    return low, high


@reactive
class Histogram(BufferProperties, Draggable):
    """Counts the elements of textures, a buffer or an array in bins, as `numpy.histogram` does.

    `reduce()` gives `(counts, edges)`, and with `sums=True` each bin's sum as a third array. `bins`
    is their number, or their edges. `range` is `(low, high)`, a reducer with `ops.minmax`, which is
    run first, or None for the data's own finite range.
    """

    _OFFERS = ("axis", "tile_size", "by", "segments", "regions", "out")

    bins: int | Sequence[float] = attrs.field(default=256, converter=check_bins, kw_only=False)
    range: tuple[float, float] | Capturable | None = attrs.field(
        default=None, converter=check_range, kw_only=False
    )
    sums: bool = prop(boolean, False)

    def _reruns(self) -> list[Node]:
        return [self.range] if isinstance(self.range, Node) else []

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        given = self.range
        ends = given._captured()._view() if isinstance(given, Capturable) else given
        return histogram(recording, input, groups, self._meaning("bins"), ends, self.sums)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return super()._kept_axes(input, groups)[0], False

    def _texels(self, result: Result) -> tuple[View, int]:
        """The counts. Their bins are the texture's columns, so channels must come after those."""
        counts = result.view.field("counts")
        rank = len(counts.shape) - result.layout.has_channels
        order = [*range(rank - 1), -1, -2][: len(counts.shape)]
        shape, strides = (tuple(each[k] for k in order) for each in (counts.shape, counts.strides))
        return attrs.evolve(counts, shape=shape, strides=strides), rank
