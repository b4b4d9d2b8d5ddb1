"""A radix selection over many inputs, such as the chunks of a Dask array.

Each input makes the passes of a `RankFinder`, but its digit counts come to the host. The host adds
them up in 64 bits, and chooses each target's next digit. A *target* is an element that is wanted by
its rank, and its *prefix* is the digits of its key that have been found so far.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from gpureduce._boxes import Shape
from gpureduce._typing import DType
from gpureduce.algorithms._privatised import FEWER_CELLS
from gpureduce.algorithms._radix_keys import KeyEncoding, integer_encoding
from gpureduce.algorithms._ranges_to_keys import with_keys
from gpureduce.algorithms.quantiles._quantiles import quantile_output
from gpureduce.algorithms.quantiles._radix import RankFinder
from gpureduce.algorithms.quantiles._ranks import Fractions, Interpolation
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import value_code, widened
from gpureduce.runtime._proxies import ConstantBuffer
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._results import Layout


class DigitCounts(NamedTuple):
    """The cells of a table that are not zero, in rising order. A small input has few."""

    # The table's shape. It has a row for each channel of each group.
    shape: Shape
    cells: NDArray[Any]
    counts: NDArray[Any]

    @classmethod
    def of(cls, table: NDArray[Any]) -> DigitCounts:
        cells = np.flatnonzero(table)
        return cls(table.shape, cells, table.flat[cells].astype(np.int64))

    @classmethod
    def total(cls, parts: Sequence[DigitCounts]) -> DigitCounts:
        cells, places = np.unique(np.concatenate([p.cells for p in parts]), return_inverse=True)
        counts = np.zeros(len(cells), np.int64)
        np.add.at(counts, places, np.concatenate([part.counts for part in parts]))
        return cls(parts[0].shape, cells, counts)

    def before(self, cells: NDArray[Any]) -> NDArray[Any]:
        """How many elements all earlier cells hold."""
        return np.append(0, self.counts.cumsum())[self.cells.searchsorted(cells)]


class Targets(NamedTuple):
    """What is known of the targets. Each array has a row for each channel of each group."""

    passes_done: int
    # A column for each target: its prefix, its rank among the elements with that prefix, and the
    # number of those elements.
    prefixes: NDArray[Any]
    ranks: NDArray[Any]
    sizes: NDArray[Any]
    # A column for each distinct q: how much the upper neighbour counts in the quantile. It is NaN
    # if the channel has a NaN, or no elements.
    weights: NDArray[Any]

    def packed(self, encoding: KeyEncoding) -> ConstantBuffer:
        """As an array of targets.wesl's `Target`, of which only the prefixes are read."""
        prefix = "u8" if encoding.bits > 32 else "u4"
        targets = np.zeros(self.prefixes.shape, [("prefix", prefix), ("others", "u4", 2)])
        targets["prefix"] = self.prefixes
        return ConstantBuffer(targets.tobytes())

    def buckets(self) -> NDArray[Any]:
        """For each target, the number of the first target that has the same prefix."""
        order = self.prefixes.argsort(1, stable=True)
        rising, places = np.take_along_axis(self.prefixes, order, 1), np.arange(order.shape[1])
        is_new = (rising != np.roll(rising, 1, 1)) | (places == 0)
        firsts = np.take_along_axis(order, np.maximum.accumulate(places * is_new, 1), 1)
        return np.take_along_axis(firsts, order.argsort(1), 1)


class ChangedInputs(Exception):
    """A pass has counted other elements than the pass before it."""


@attrs.frozen
class ChunkedRankFinder:
    q: Fractions
    method: Interpolation
    # The type of the elements, as they are stored or as a transform gives them.
    element: DType
    digit_bits: int

    @property
    def _encoding(self) -> KeyEncoding:
        """A 16-bit float takes a float32's key, since its own would not give the element back."""
        is_short = self.element.kind in "biu" and self.element.itemsize < 4
        return integer_encoding(self.element) if is_short else KeyEncoding(8 * self._value.itemsize)

    @property
    def _value(self) -> DType:
        return widened(self.element)

    @property
    def _bits(self) -> int:
        return min(self.digit_bits, self._encoding.bits)

    @property
    def passes(self) -> int:
        return self._encoding.bits // self._bits

    def count(
        self, known: Targets | None, recording: Recording, input: SelectedInput, groups: Groups
    ) -> Result:
        """One input's part of the next pass. The host gets `DigitCounts`."""
        keyed, sides = with_keys(recording, input, groups), 1 + self.method.blends
        fixed = self._encoding, self._bits
        finder = RankFinder(
            recording, keyed, groups.key_count, len(self.q.distinct), sides, fixed=fixed
        )
        done = known.passes_done if known else 0
        table = finder.table_of(done)
        layout = Layout(np.dtype(np.uint32), (table.channels, table.cells), DigitCounts.of)
        result, resources = recording.output(layout, FEWER_CELLS), finder.resources(done)
        if known:
            resources["known_targets"] = known.packed(self._encoding)
        if table.channels:
            table.count(resources)
            counts = {"cell_counts": result.buffer}
            table.drain("privatised/counts.wesl", ShaderParts(), counts, table.grid(table.cells))
        return result

    def choose(self, known: Targets | None, total: DigitCounts) -> Targets:
        """Gives each target one more digit."""
        channels, cells = total.shape
        rows, digits = np.arange(channels)[:, None] * cells, 1 << self._bits
        if known is None:
            ends = rows + np.array([0, digits, digits + 1])
            known = self._first_targets(np.diff(total.before(ends)))
        # A channel with a NaN or with no elements has no targets to find.
        valid = ~np.isnan(known.weights[:, 0])
        starts = (rows + digits * known.buckets())[valid]
        before = total.before(starts)
        if (total.before(starts + digits) - before != known.sizes[valid]).any():
            raise ChangedInputs
        ends, wanted = total.counts.cumsum(), before + known.ranks[valid]
        found = ends.searchsorted(wanted, "right")
        prefixes, ranks, sizes = known.prefixes.copy(), known.ranks.copy(), known.sizes.copy()
        shift = self._encoding.bits - self._bits * (known.passes_done + 1)
        prefixes[valid] |= (total.cells[found] - starts).astype(np.uint64) << shift
        sizes[valid] = total.counts[found]
        ranks[valid] = wanted - (ends[found] - total.counts[found])
        return Targets(known.passes_done + 1, prefixes, ranks, sizes, known.weights)

    def _first_targets(self, counts: NDArray[Any]) -> Targets:
        """`counts` has a column for the numbers of each channel, and one for its NaNs."""
        numbers, nans = np.split(counts, 2, axis=1)
        ranks, weights = _ranks(self.method, self.q, numbers)
        weights = np.where((numbers > 0) & (nans == 0), weights, np.nan)
        prefixes = np.zeros(ranks.shape, np.uint64)
        return Targets(0, prefixes, ranks, np.broadcast_to(numbers, ranks.shape), weights)

    def finish(self, known: Targets, shape: Shape, recording: Recording) -> Result:
        """The quantiles, once all passes are over. `shape` is that of the groups and channels."""
        q, encoding = self.q, self._encoding
        result, code, resources = quantile_output(recording, self._value, shape, q, self.method)
        job = dict.fromkeys(["prefix_mask", "digit_mask"], (0, 0, 0, 0)) | {
            "shift": 0,
            "side_targets": len(q.distinct),
            "channel_targets": known.prefixes.shape[1],
        }
        resources |= {
            "radix_job": job,
            "known_targets": known.packed(encoding),
            "upper_weights": ConstantBuffer(known.weights.tobytes()),
        }
        code |= encoding.code | value_code(self._value, recording.device)
        items = len(known.weights) * len(q.places)
        recording.for_each(items, "quantiles/finish.wesl", code | flags("HOST_CHOSE"), resources)
        return result


def _ranks(
    method: Interpolation, q: Fractions, counts: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The target ranks and the weights of the upper neighbours. Lower neighbours come first.

    It is `ranks_of` of kernels/quantiles/ranks.wesl, for counts of 64 bits.
    """
    fractions, added = method.table(q).T
    first = int(method.alpha is not None)
    last = np.maximum(counts, 1) - 1
    rest, floor = np.modf((last + first) * fractions + added)
    rounds_up = {
        "up": rest > 0,
        "averaged": rest > 0,
        "nearest": (rest > 0.5) | ((rest == 0.5) & (floor % 2 == 1)),
    }.get(method.rule, False)
    weights: Any = {"midpoint": (rest > 0) / 2, "averaged": (rest == 0) / 2}.get(method.rule, rest)
    chosen = floor.astype(np.int64) + rounds_up - first
    sides = [chosen, chosen + 1] if method.blends else [chosen]
    return np.concatenate(sides, axis=1).clip(0, last), weights
