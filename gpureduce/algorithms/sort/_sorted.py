"""Groups that have been sorted, and what is read from them. See kernels/sort/sorted.wesl."""

from __future__ import annotations

from typing import Any, NamedTuple

import attrs

from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.runtime._view import View


class SortOptions(NamedTuple):
    """What a sort must give of each element."""

    values: bool = True
    indices: bool = False
    weights: bool = False
    descending: bool = False
    # If False, a zero may lose its sign and a NaN its bits, which is quicker.
    keeps_bits: bool = True


@attrs.frozen
class SortedGroups:
    """`count` consecutive groups from the number `first`. Each channel of a group counts as one."""

    first: int
    count: int
    # With no `steps`, the offset at which each group starts. Otherwise each group's count.
    bounds: View
    values: View | None = None
    indices: View | None = None
    weights: View | None = None
    keys: View | None = None
    # If the groups lie in a grid: the stride from one group to the next, and the stride within one.
    steps: tuple[int, int] | None = None

    @property
    def code(self) -> ShaderParts:
        return flags(OFFSETS=self.steps is None)

    @property
    def resources(self) -> dict[str, Any]:
        group_step, place_step = self.steps or (0, 1)
        job = {"groups": self.count, "first_group": self.first}
        return {
            "groups_job": job | {"group_step": group_step, "place_step": place_step},
            "group_bounds": self.bounds.buffer,
            "sorted_values": self.values and self.values.buffer,
            "sorted_indices": self.indices and self.indices.buffer,
        }
