"""Buffers with a slot for each result, and for each state that a later dispatch goes on from."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import wgpu

from gpureduce.gpu._dispatch import Slice


class Slots(NamedTuple):
    """Where a kernel writes results, states or both, from slot `first`. See outputs/slots.wesl."""

    results: Any
    states: Any
    # The bytes of one slot of `results`, and of one of `states`.
    sizes: tuple[int, int]
    first: int = 0
    # This many slots already hold a state, which the new one is combined with.
    continued: int = 0

    @property
    def slot_bytes(self) -> int:
        return self.sizes[self.results is None]

    def after(self, count: int) -> Slots:
        return self._replace(first=self.first + count)

    def bound(self, device: wgpu.GPUDevice, count: int, width: int = 1) -> dict[str, Any]:
        """The bindings for the next `count` slots, for a kernel that takes `width` slots as one."""
        alignment = device.limits["min-storage-buffer-offset-alignment"]
        buffers = [*zip((self.results, self.states), self.sizes, strict=True)]
        steps = (alignment // math.gcd(alignment, size) for buffer, size in buffers if buffer)
        lead = self.first % math.lcm(width, *steps)
        # A binding must start at an aligned byte, and so may start `lead` slots early.
        results, states = (
            buffer and Slice(buffer, (self.first - lead) * size, (lead + count) * size)
            for buffer, size in buffers
        )
        job = {
            "first": lead // width,
            "finishes": bool(results),
            "keeps": bool(states),
            "continued": self.continued,
        }
        return {"fold_results": results, "fold_partials": states, "slots_job": job}
