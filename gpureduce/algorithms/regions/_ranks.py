"""The rank of each element in the whole source.

Sorting each region would take memory for all that the regions cover, which for boxes on the GPU
the host does not know. One sort of the source orders the elements of every region.
"""

from __future__ import annotations

from gpureduce._boxes import Shape
from gpureduce.gpu._code import ShaderParts
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View

# As a value to fill with: a rank after all others.
PAST_ALL = Length((1 << 32) - 1)


def ranks_of(recording: Recording, order: View, length: Length, shape: Shape) -> View:
    """Each element's place in `order`, a list of flat indices. Unlisted elements get `PAST_ALL`."""
    ranks = recording.array(DTYPES["u32"], shape, "the ranks", "take a part of the source")
    if length.count:
        recording.fill(ranks, PAST_ALL)
    resources = {"sorted_indices": order.buffer, "ranks": ranks.buffer}
    recording.for_each(length, "regions/rank.wesl", ShaderParts(), resources)
    return ranks
